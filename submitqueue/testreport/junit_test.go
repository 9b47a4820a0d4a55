package testreport_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

func collect(report string, quarantined ...entity.TestName) *testreport.Collector {
	c := testreport.NewCollector(quarantined)
	c.Read("r.xml", strings.NewReader(report))
	return c
}

func sample(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(data)
}

// failures returns the name and the first line of the message of each failed test.
func failures(results *entity.TestResults) (lines []string) {
	for _, test := range results.Failed {
		message, _, _ := strings.Cut(test.Message, "\n")
		lines = append(lines, fmt.Sprintf("%s: %s", test.Name, message))
		if test.PassedOnRerun {
			lines[len(lines)-1] += " (passed on a rerun)"
		}
	}
	return lines
}

func TestTheReportsOfRealToolsAreRead(t *testing.T) {
	for name, want := range map[string]struct {
		ran     int
		failed  []string
		problem string
	}{
		"gotestsum.xml": {7, []string{
			"example.com/shop/broken.TestMain: FAIL\texample.com/shop/broken [build failed]",
			"example.com/shop/cart.TestTotals/café_<&>: cart_test.go:6: got 1, want 2",
			"example.com/shop/cart.TestTotals: ",
			"example.com/shop/cart.TestShaky: cart_test.go:9: timed out",
			"example.com/shop/crash.TestCrash: panic: no price [recovered, repanicked]",
		}, "r.xml is incomplete: example.com/shop/broken.TestMain kept other tests from running"},
		"gotestsum-rerun.xml": {5, []string{
			"example.com/shop/cart.TestTotals/café_<&>: cart_test.go:6: got 1, want 2",
			"example.com/shop/cart.TestTotals: ",
			"example.com/shop/cart.TestShaky: cart_test.go:9: timed out (passed on a rerun)",
		}, ""},
		"pytest.xml": {6, []string{
			"test_cart.TestTotals.test_price[<&>]: AssertionError: café: got 1, want 2",
			`test_cart.test_error: failed on setup with "RuntimeError: no till"`,
			"test_cart.test_hopeless: assert 1 == 2",
		}, ""},
		"surefire.xml": {5, []string{
			"shop.CartTest.totals: café <&> expected:<2> but was:<1>",
			"shop.CartTest.bare: java.lang.NullPointerException",
			"shop.CartTest.error: no &#27; till",
			"shop.CartTest.shaky: timed out (passed on a rerun)",
		}, ""},
		// Two tests with subtests fail by themselves, and Node lists neither.
		"node.xml": {7, []string{
			"test./src/broken.test.js: test failed",
			"test.café <&> &quot;x&quot;: got 1, want 2",
			"test.adds (till): Expected values to be strictly equal:1 !== 2",
			"test.bad child: child",
		}, "r.xml is incomplete: it counts more failures than it lists"},
	} {
		results := collect(sample(t, name)).Results()
		assert.Equal(t, want.ran, results.Ran, name)
		assert.Equal(t, want.failed, failures(results), name)
		assert.Equal(t, want.problem, results.Problem, name)
	}
}

func TestAReportReadsTheSameHoweverItIsSaved(t *testing.T) {
	plain := sample(t, "surefire.xml")
	saved := func(declared string, as encoding.Encoding) string {
		text, err := as.NewEncoder().String(strings.Replace(plain, "UTF-8", declared, 1))
		require.NoError(t, err)
		return text
	}
	for name, report := range map[string]string{
		"byte order mark":           saved("UTF-8", unicode.UTF8BOM),
		"CRLF":                      strings.ReplaceAll(plain, "\n", "\r\n"),
		"Latin-1":                   saved("ISO-8859-1", charmap.ISO8859_1),
		"Windows-1252":              saved("windows-1252", charmap.Windows1252),
		"UTF-16":                    saved("UTF-16", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"UTF-16, declared as UTF-8": saved("UTF-8", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-8, declared as UTF-16": saved("utf-16", unicode.UTF8),
	} {
		assert.Equal(t, collect(plain).Results(), collect(report).Results(), name)
	}
}

const (
	fine  = `<testcase classname="app" name="fine"/>`
	shaky = `<testcase classname="app" name="shaky"><failure/></testcase>`
)

func suite(content ...string) string {
	return "<testsuite>" + strings.Join(content, "") + "</testsuite>"
}

func TestAReportThatCannotBeReadCountsForNothing(t *testing.T) {
	for problem, report := range map[string]string{
		"not a JUnit report":      "<html>" + shaky + "</html>",
		"it is empty":             "",
		"it is cut short":         "<testsuite>" + shaky,
		"invalid UTF-8":           suite(shaky, "caf\xe9 "),
		`"klingon", is not known`: `<?xml version="1.0" encoding="klingon"?>` + suite(shaky),
		"entity &secret;":         `<!DOCTYPE a [<!ENTITY secret SYSTEM "file:///secret">]>` + suite(shaky, "&secret;"),
		"more than 100 deep":      strings.Repeat("<testsuite>", 101),
		"limit of 8 MiB":          suite(shaky, strings.Repeat("x", 9<<20)),
	} {
		results := collect(report).Results()
		assert.Contains(t, results.Problem, problem)
		assert.Zero(t, results.Ran, problem)
	}
}

func TestOnlyQuarantinedFailuresAreExcused(t *testing.T) {
	const other = `<testcase classname="app" name="other">%s</testcase>`
	for _, c := range []struct{ report, refusal string }{
		{suite(fine, shaky), ""},
		{suite(shaky, fmt.Sprintf(other, "<flakyFailure/>")), ""},
		{suite(shaky, `<testsuite failures="1">`, fmt.Sprintf(other, `<skipped type="todo"/><failure/>`), "</testsuite>"), ""},
		{suite(shaky, fmt.Sprintf(other, "<error/>")), "app.other failed"},
		{suite(shaky, fmt.Sprintf(other, "<skipped/><error/>")), "app.other failed"},
		{suite(shaky, fmt.Sprintf(other, "<failure/>"), fmt.Sprintf(other, "")), "app.other failed"}, // as with go test -count=2
		{suite(fine), "no failed test"},
		{suite(shaky, "<error/>"), "outside its tests"},
		{suite(shaky, `<testsuite errors="1"/>`), "more failures than it lists"},
		{suite(strings.Replace(shaky, "<failure/>", "<failure>panic: no price</failure>", 1)), "kept other tests from running"},
		{suite(`<testsuite name="a">`, shaky, `</testsuite><testsuite name="b">`, shaky, `</testsuite>`), "app.shaky (a) failed"},
		{"<testsuite>" + shaky, "cut short"},
		{suite(strings.Replace(shaky, "<failure/>", "<failure>"+strings.Repeat("log\n", 10_000)+"panic: no price</failure>", 1)), "kept other tests from running"},
		{suite(shaky, `<testcase time="0.000" />`), "stopped in the middle of a test"}, // as after pytest.exit
		{strings.ReplaceAll(suite(shaky), "shaky", "Shaky"), "app.shaky is, but its letter case differs"},
	} {
		excused, err := collect(c.report, "app.shaky").Excuse()
		if c.refusal == "" {
			assert.NoError(t, err, c.report)
			assert.Equal(t, []entity.TestName{"app.shaky"}, excused)
		} else {
			assert.ErrorContains(t, err, c.refusal, c.report)
		}
	}
}

func TestARepeatedNameIsAnotherTestInNodeAndARerunElsewhere(t *testing.T) {
	const failed = `<testcase classname="test" name="adds"><failure/></testcase>`
	_, err := collect(suite(failed, failed), "test.adds").Excuse()
	require.ErrorContains(t, err, "test.adds #2 failed")

	rerun := strings.ReplaceAll(suite(failed, `<testcase classname="test" name="adds"/>`), `"test"`, `"test.cart"`)
	assert.Equal(t, []string{"test.cart.adds:  (passed on a rerun)"}, failures(collect(rerun).Results()))
}

func TestResultsAreShortAndHoldNoSecret(t *testing.T) {
	const secret = "hunter2-hunter2"
	c := testreport.NewCollector([]entity.TestName{"app.0"})
	c.Mask = strings.NewReplacer(secret, "***").Replace
	for i := range 30 {
		c.Add(testreport.Case{Class: "app", Name: fmt.Sprint(i), Outcome: testreport.Failed, Message: "https://ci:pass@host \u202e" + strings.Repeat(secret, 1000)})
	}
	results := c.Results()
	assert.Equal(t, []int{29, entity.MaxFailedTests, 9}, []int{results.Blocking, len(results.Failed), results.Unlisted()})
	assert.Equal(t, map[entity.TestName]bool{"app.0": false}, results.QuarantinedPassed)
	assert.EqualValues(t, "app.1", results.Failed[0].Name)
	assert.Regexp(t, `^https://ci:\[redacted\]@host \\u202e\*{900,1000}…$`, results.Failed[0].Message)
}

// manyTests returns a report in which one test in a hundred fails.
func manyTests(n int) io.Reader {
	report := bytes.NewBufferString("<testsuite>")
	for i := range n {
		var failure string
		if i%100 == 0 {
			failure = `<failure message="got 1, want 2">at line 7</failure>`
		}
		fmt.Fprintf(report, `<testcase classname="com.example.shop.Suite%d" name="test%d" time="0.01">%s</testcase>`, i/50, i, failure)
	}
	report.WriteString("</testsuite>")
	return report
}

func TestMemoryGrowsInProportionToTheTests(t *testing.T) {
	allocated := func(n int) uint64 {
		var before, after runtime.MemStats
		c, report := testreport.NewCollector(nil), manyTests(n)
		runtime.ReadMemStats(&before)
		c.Read("r.xml", report)
		results := c.Results()
		runtime.ReadMemStats(&after)
		assert.Equal(t, []int{n, n / 100}, []int{results.Ran, results.Blocking})
		return after.TotalAlloc - before.TotalAlloc
	}
	assert.Less(t, allocated(100_000), 15*allocated(10_000))
}

func BenchmarkRead(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		report, err := io.ReadAll(manyTests(n))
		require.NoError(b, err)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			b.SetBytes(int64(len(report)))
			b.ReportAllocs()
			for b.Loop() {
				testreport.NewCollector(nil).Read("r.xml", bytes.NewReader(report))
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"gotestsum-rerun.xml", "pytest.xml", "surefire.xml", "node.xml"} {
		f.Add(sample(f, name))
	}
	f.Add(suite(fine, shaky))
	f.Fuzz(func(t *testing.T, report string) {
		c := collect(report, "app.shaky")
		results := c.Results()
		require.LessOrEqual(t, results.Blocking, results.Ran)
		for _, test := range results.Failed {
			require.Equal(t, test.Name, entity.NewTestName(string(test.Name)))
			require.True(t, utf8.ValidString(test.Message))
			require.False(t, strings.ContainsFunc(test.Message, safetext.IsControl))
		}
		if _, err := c.Excuse(); err == nil {
			require.Zero(t, results.Blocking)
			require.Empty(t, results.Problem)
		}
	})
}
