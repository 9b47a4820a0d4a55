<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="7" failures="5" errors="1" time="0.957431">
	<testsuite tests="0" failures="0" time="0.000000" name="" timestamp="0001-01-01T00:00:00Z">
		<properties>
			<property name="go.version" value="go1.26.8 linux/amd64"></property>
		</properties>
	</testsuite>
	<testsuite tests="0" failures="0" time="0.000000" name="example.com/shop/broken" timestamp="2026-12-31T13:33:48Z">
		<properties>
			<property name="go.version" value="go1.26.8 linux/amd64"></property>
		</properties>
		<testcase classname="" name="TestMain" time="0.000000">
			<failure message="Failed" type="">FAIL&#x9;example.com/shop/broken [build failed]&#xA;</failure>
		</testcase>
	</testsuite>
	<testsuite tests="6" failures="3" skipped="1" time="0.035000" name="example.com/shop/cart" timestamp="2026-12-31T13:33:49Z">
		<properties>
			<property name="go.version" value="go1.26.8 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop/cart" name="TestTotals/café_&lt;&amp;&gt;" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotals/café_&lt;&amp;&gt;&#xA;    cart_test.go:6: got 1, want 2&#xA;--- FAIL: TestTotals/café_&lt;&amp;&gt; (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestTotals" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotals&#xA;--- FAIL: TestTotals (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestShaky" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestShaky&#xA;    cart_test.go:9: �[31mtimed out�[0m&#xA;--- FAIL: TestShaky (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestLater" time="0.000000">
			<skipped message="=== RUN   TestLater&#xA;    cart_test.go:8: not yet&#xA;--- SKIP: TestLater (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestEmpty" time="0.000000"></testcase>
		<testcase classname="example.com/shop/cart" name="TestTotals/one_item" time="0.000000"></testcase>
	</testsuite>
	<testsuite tests="1" failures="1" time="0.037000" name="example.com/shop/crash" timestamp="2026-12-31T13:33:49Z">
		<properties>
			<property name="go.version" value="go1.26.8 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop/crash" name="TestCrash" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestCrash&#xA;--- FAIL: TestCrash (0.00s)&#xA;panic: no price [recovered, repanicked]&#xA;&#xA;goroutine 21 [running]:&#xA;testing.tRunner.func1.2({0x550fc0, 0x594590})&#xA;&#x9;testing/testing.go:1974 +0x232&#xA;testing.tRunner.func1()&#xA;&#x9;testing/testing.go:1977 +0x349&#xA;panic({0x550fc0?, 0x594590?})&#xA;&#x9;runtime/panic.go:860 +0x13a&#xA;example.com/shop/crash.TestCrash(0x3202fc85e248?)&#xA;&#x9;example.com/shop/crash/c_test.go:3 +0x25&#xA;testing.tRunner(0x3202fc85e248, 0x592e40)&#xA;&#x9;testing/testing.go:2036 +0xea&#xA;created by testing.(*T).Run in goroutine 1&#xA;&#x9;testing/testing.go:2101 +0x4c5&#xA;</failure>
		</testcase>
	</testsuite>
</testsuites>