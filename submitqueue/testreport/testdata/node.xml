<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="/src/broken.test.js" time="0.232493" classname="test" failure="test failed">
		<failure type="testCodeFailure" message="test failed">
[Error: test failed] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: 'test failed', exitCode: 1, signal: null }
		</failure>
	</testcase>
	<testcase name="empty" time="0.001279" classname="test"/>
	<testsuite name="cart" time="0.001670" disabled="0" errors="0" tests="2" failures="1" skipped="1">
		<testcase name="adds" time="0.000181" classname="test"/>
		<testsuite name="totals" time="0.001048" disabled="0" errors="0" tests="3" failures="2" skipped="2">
			<testcase name="café &lt;&amp;> &amp;quot;x&amp;quot;" time="0.000417" classname="test" failure="[31mgot 1[0m, want 2">
				<failure type="testCodeFailure" message="[31mgot 1[0m, want 2">
Error [ERR_TEST_FAILURE]: [31mgot 1[0m, want 2
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: [31mgot 1[0m, want 2
}
				</failure>
			</testcase>
			<testcase name="later" time="0.000167" classname="test">
				<skipped type="skipped" message="true"/>
			</testcase>
			<testcase name="some day" time="0.000114" classname="test" failure="todo">
				<skipped type="todo" message="true"/>
				<failure type="testCodeFailure" message="todo">
[Error [ERR_TEST_FAILURE]: todo] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: todo
}
				</failure>
			</testcase>
		</testsuite>
	</testsuite>
	<testsuite name="till" time="0.001523" disabled="0" errors="0" tests="1" failures="1" skipped="0">
		<testcase name="adds" time="0.001302" classname="test" failure="Expected values to be strictly equal:1 !== 2">
			<failure type="testCodeFailure" message="Expected values to be strictly equal:1 !== 2">
Error [ERR_TEST_FAILURE]: Expected values to be strictly equal:

1 !== 2

  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:
  
  1 !== 2
  
    generatedMessage: true,
    code: 'ERR_ASSERTION',
    actual: 1,
    expected: 2,
    operator: 'strictEqual'
  }
}
			</failure>
		</testcase>
	</testsuite>
	<testsuite name="parent" time="0.003046" disabled="0" errors="0" tests="1" failures="0" skipped="0">
		<testcase name="child" time="0.002632" classname="test"/>
	</testsuite>
	<testsuite name="both" time="0.000554" disabled="0" errors="0" tests="1" failures="1" skipped="0">
		<testcase name="bad child" time="0.000230" classname="test" failure="child">
			<failure type="testCodeFailure" message="child">
Error [ERR_TEST_FAILURE]: child
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: child
}
			</failure>
		</testcase>
	</testsuite>
	<!-- tests 11 -->
	<!-- suites 3 -->
	<!-- pass 3 -->
	<!-- fail 6 -->
	<!-- cancelled 0 -->
	<!-- skipped 1 -->
	<!-- todo 1 -->
	<!-- duration_ms 498.326371 -->
</testsuites>
