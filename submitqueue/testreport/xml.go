package testreport

import (
	"bufio"
	"encoding/xml"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

const (
	// maxTokenBytes bounds one tag or one run of text, which encoding/xml holds in memory.
	maxTokenBytes = 8 << 20
	maxDepth      = 100
)

// A scanner reads XML in any encoding, with bounds on the memory that it takes.
type scanner struct {
	decoder *xml.Decoder
	// input is what the current token may still read.
	input *io.LimitedReader
	depth int
}

var declaredEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)

func newScanner(r io.Reader) (*scanner, error) {
	buffered := bufio.NewReader(r)
	start, _ := buffered.Peek(200) // an error comes again when the rest is read
	var declared transform.Transformer = transform.Nop
	// A declaration that could be read as ASCII is not in UTF-16, whatever it says.
	if match := declaredEncoding.FindSubmatch(start); match != nil && !strings.HasPrefix(strings.ToLower(string(match[1])), "utf") {
		charset, err := htmlindex.Get(string(match[1]))
		if err != nil {
			return nil, fmt.Errorf("its encoding, %q, is not known", match[1])
		}
		declared = charset.NewDecoder()
	}
	text := transform.NewReader(buffered, transform.Chain(unicode.BOMOverride(declared), encoding.UTF8Validator, runes.Map(legalInXML)))
	s := &scanner{input: &io.LimitedReader{R: text}}
	s.decoder = xml.NewDecoder(s.input)
	s.decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	return s, nil
}

// legalInXML replaces the characters that XML forbids. Node's test runner writes them all the same.
func legalInXML(r rune) rune {
	if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF {
		return utf8.RuneError
	}
	return r
}

// next returns the next token, or [io.EOF] at the end of a whole document.
func (s *scanner) next() (xml.Token, error) {
	s.input.N = maxTokenBytes
	token, err := s.decoder.Token()
	if s.input.N == 0 {
		return nil, fmt.Errorf("one of its tags or texts is over the limit of %d MiB", maxTokenBytes>>20)
	}
	switch token.(type) {
	case xml.StartElement:
		if s.depth++; s.depth > maxDepth {
			return nil, fmt.Errorf("its elements are nested more than %d deep", maxDepth)
		}
	case xml.EndElement:
		s.depth--
	}
	return token, err
}

// children calls visit with each element, text and comment that is directly inside the
// current element, and reads on to its end. What visit leaves of an element is skipped.
func (s *scanner) children(visit func(xml.Token) error) error {
	for depth := s.depth; ; {
		direct := s.depth == depth
		token, err := s.next()
		if err != nil || s.depth < depth {
			return err
		}
		if direct {
			if err := visit(token); err != nil {
				return err
			}
		}
	}
}

// text returns the text in the current element, at any depth.
func (s *scanner) text() (string, error) {
	var text []byte
	for depth := s.depth; ; {
		token, err := s.next()
		if err != nil || s.depth < depth {
			return string(text), err
		}
		if data, ok := token.(xml.CharData); ok {
			text = append(text, data...)
		}
	}
}

// attribute returns the value of an element's attribute, or "".
func attribute(element xml.StartElement, name string) string {
	for _, attr := range element.Attr {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}
