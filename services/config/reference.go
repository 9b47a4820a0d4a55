package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const (
	namePattern = `[A-Za-z_][A-Za-z0-9_]*`
	// sourcePattern matches what may stand between ${ and }.
	sourcePattern = `(` + namePattern + `|(file|credential):[^}$]+)`
)

var (
	reference = regexp.MustCompile(`\$?\$\{(` + sourcePattern + `\})?`)
	userInfo  = regexp.MustCompile(`^[A-Za-z+]+://(\$\{[^}]*\}|[^/])*@`)
)

// sources are what a file referred to.
type sources struct {
	// variables and files have the value of each that was read. A file that was not read is there too, empty.
	variables, files map[string]string
}

// expand replaces each ${NAME}, ${file:PATH} and ${credential:NAME} in n's value; $${ stands
// for ${. A value that becomes a URL's user or password is percent-encoded.
func (d decoder) expand(n *yaml.Node) (string, error) { return replaceReferences(n, d.read) }

// replaceReferences is [decoder.expand] with the values that valueOf gives.
func replaceReferences(n *yaml.Node, valueOf func(source string) (string, error)) (string, error) {
	var out strings.Builder
	text, done := n.Value, 0
	credentialsStart, credentialsEnd := strings.Index(text, "://"), len(userInfo.FindString(text))
	for _, span := range reference.FindAllStringIndex(text, -1) {
		out.WriteString(text[done:span[0]])
		done = span[1]
		match := text[span[0]:span[1]]
		if strings.HasPrefix(match, "$$") {
			out.WriteString(match[1:])
			continue
		}
		source, closed := strings.CutSuffix(match[len("${"):], "}")
		if !closed {
			return "", at(n, "a variable is written ${NAME}, with no default, and a file ${file:PATH} or ${credential:NAME}; write $${ for a literal ${")
		}
		value, err := valueOf(source)
		if err != nil {
			return "", at(n, "%w", err)
		}
		if credentialsStart < span[0] && span[0] < credentialsEnd {
			value = percentEncode(value)
		}
		out.WriteString(value)
	}
	return out.String() + text[done:], nil
}

func percentEncode(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

// read returns the value of a variable or the text of a file, and remembers it.
func (d decoder) read(source string) (string, error) {
	path, err := d.noteFile(source)
	if err != nil {
		return "", err
	}
	if path != "" {
		d.files[path], err = readSecretFile(path)
		return d.files[path], err
	}
	value, set := os.LookupEnv(source)
	if !set {
		return "", unavailableError{fmt.Errorf("the environment variable %s is not set", source)}
	}
	d.variables[source] = value
	return value, nil
}

// An unavailableError says that this process has not been given a variable or a file.
type unavailableError struct{ error }

// noteFile returns the path that a reference names, or "" for a variable. It adds the path to
// the files that are hidden from builds.
func (d decoder) noteFile(source string) (path string, _ error) {
	switch kind, name, isFile := strings.Cut(source, ":"); {
	case !isFile:
		return "", nil
	case kind == "file":
		path = d.absolute(strings.TrimSpace(name))
	case strings.Contains(name, "/"):
		return "", errors.New("the name of a credential has no slash; for a path, write ${file:PATH}")
	case os.Getenv("CREDENTIALS_DIRECTORY") == "":
		return "", unavailableError{fmt.Errorf("there is no credential %s, since CREDENTIALS_DIRECTORY is not set; systemd sets it for a unit with LoadCredential=", name)}
	default:
		path = filepath.Join(os.Getenv("CREDENTIALS_DIRECTORY"), strings.TrimSpace(name))
	}
	if _, known := d.files[path]; !known {
		d.files[path] = ""
	}
	return path, nil
}

// readSecretFile returns a file's text, without the byte order mark and the last newline that an editor may add.
func readSecretFile(path string) (string, error) {
	var data []byte
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case !info.Mode().IsRegular(): // to read a pipe could take for ever
		return "", fmt.Errorf("%s is not an ordinary file", path)
	case info.Size() > maxFileBytes:
		return "", fmt.Errorf("the file %s is over the limit of 1 MiB", path)
	default:
		data, err = os.ReadFile(path)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", unavailableError{fmt.Errorf("the file %s cannot be read: %w", path, failure.Err)}
	}
	text := strings.TrimPrefix(string(data), "\ufeff")
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", fmt.Errorf("the file %s is not text in UTF-8; save it as that", path)
	}
	if line, ok := strings.CutSuffix(text, "\n"); ok {
		text = strings.TrimSuffix(line, "\r")
	}
	return text, err
}
