<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="shop.CartTest" time="0.27" tests="10" errors="4" skipped="1" failures="3">
  <properties>
  </properties>
  <testcase name="totals" classname="shop.CartTest" time="0.032">
    <failure message="café &lt;&amp;&gt; expected:&lt;2&gt; but was:&lt;1&gt;" type="java.lang.AssertionError"><![CDATA[java.lang.AssertionError: café <&> expected:<2> but was:<1>
	at shop.CartTest.totals(CartTest.java:6)
]]></failure>
    <rerunFailure message="café &lt;&amp;&gt; expected:&lt;2&gt; but was:&lt;1&gt;" type="java.lang.AssertionError">
      <stackTrace><![CDATA[java.lang.AssertionError: café <&> expected:<2> but was:<1>
	at shop.CartTest.totals(CartTest.java:6)
]]></stackTrace>
    </rerunFailure>
  </testcase>
  <testcase name="bare" classname="shop.CartTest" time="0.002">
    <error type="java.lang.NullPointerException">java.lang.NullPointerException
	at shop.CartTest.bare(CartTest.java:8)
</error>
    <rerunError type="java.lang.NullPointerException">
      <stackTrace>java.lang.NullPointerException
	at shop.CartTest.bare(CartTest.java:8)
</stackTrace>
    </rerunError>
  </testcase>
  <testcase name="empty" classname="shop.CartTest" time="0.006"/>
  <testcase name="error" classname="shop.CartTest" time="0.005">
    <error message="no &amp;#27; till" type="java.lang.IllegalStateException"><![CDATA[java.lang.IllegalStateException: no &amp#27; till
	at shop.CartTest.error(CartTest.java:7)
]]></error>
    <system-out><![CDATA[&amp#27;[31mopening&amp#27;[0m ]]]]><![CDATA[>
]]></system-out>
    <rerunError message="no &amp;#27; till" type="java.lang.IllegalStateException">
      <stackTrace><![CDATA[java.lang.IllegalStateException: no &amp#27; till
	at shop.CartTest.error(CartTest.java:7)
]]></stackTrace>
      <system-out><![CDATA[&amp#27;[31mopening&amp#27;[0m ]]]]><![CDATA[>
]]></system-out>
    </rerunError>
  </testcase>
  <testcase name="later" classname="shop.CartTest" time="0">
    <skipped message="not yet"/>
  </testcase>
  <testcase name="shaky" classname="shop.CartTest" time="0">
    <flakyFailure message="timed out" type="java.lang.AssertionError">
      <stackTrace>java.lang.AssertionError: timed out
	at shop.CartTest.shaky(CartTest.java:10)
</stackTrace>
    </flakyFailure>
  </testcase>
</testsuite>
