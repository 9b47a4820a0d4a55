<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite name="pytest" errors="1" failures="2" skipped="2" tests="8" time="0.036" timestamp="2026-12-31T13:33:34.077385"><testcase classname="test_cart" name="test_empty" time="0.000" /><testcase classname="test_cart.TestTotals" name="test_price[tea]" time="0.000" /><testcase classname="test_cart.TestTotals" name="test_price[&lt;&amp;&gt;]" time="0.001"><failure message="AssertionError: café: got 1, want 2&#10;assert '&lt;&amp;&gt;' == 'tea'&#10;  - tea&#10;  + &lt;&amp;&gt;">test_cart.py:5: in test_price
    def test_price(self, item): assert item == "tea", "café: got 1, want 2"
E   AssertionError: café: got 1, want 2
E   assert '&lt;&amp;&gt;' == 'tea'
E     - tea
E     + &lt;&amp;&gt;</failure></testcase><testcase classname="test_cart" name="test_error" time="0.000"><error message="failed on setup with &quot;RuntimeError: no till&quot;">test_cart.py:7: in till
    def till(): raise RuntimeError("no till")
E   RuntimeError: no till</error></testcase><testcase classname="test_cart" name="test_later" time="0.000"><skipped type="pytest.skip" message="not yet">/src/test_cart.py:9: not yet</skipped></testcase><testcase classname="test_cart" name="test_known" time="0.000"><skipped type="pytest.xfail" message="" /></testcase><testcase classname="test_cart" name="test_shaky" time="0.001" /><testcase classname="test_cart" name="test_hopeless" time="0.001"><failure message="assert 1 == 2">test_cart.py:17: in test_hopeless
    def test_hopeless(): assert 1 == 2
E   assert 1 == 2</failure></testcase></testsuite></testsuites>