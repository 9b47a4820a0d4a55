<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="9" failures="5" errors="0" time="1.614255">
	<testsuite tests="9" failures="5" skipped="1" time="0.017000" name="example.com/shop/cart" timestamp="2026-12-31T13:33:51Z">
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
		<testcase classname="example.com/shop/cart" name="TestTotals/café_&lt;&amp;&gt;" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotals/café_&lt;&amp;&gt;&#xA;    cart_test.go:6: got 1, want 2&#xA;--- FAIL: TestTotals/café_&lt;&amp;&gt; (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestTotals" time="0.010000">
			<failure message="Failed" type="">=== RUN   TestTotals&#xA;--- FAIL: TestTotals (0.01s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestLater" time="0.000000">
			<skipped message="=== RUN   TestLater&#xA;    cart_test.go:8: not yet&#xA;--- SKIP: TestLater (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestEmpty" time="0.000000"></testcase>
		<testcase classname="example.com/shop/cart" name="TestTotals/one_item" time="0.000000"></testcase>
		<testcase classname="example.com/shop/cart" name="TestShaky" time="0.000000"></testcase>
	</testsuite>
</testsuites>