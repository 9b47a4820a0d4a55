package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// decodeScalar goes by the field's type and not by YAML's guess, so that
// `command: true` and `branch: 1.10` mean what they say. Its errors quote the
// file, never a variable's value.
func (d decoder) decodeScalar(n *yaml.Node, into reflect.Value, f field) (err error) {
	if n.Kind != yaml.ScalarNode {
		return at(n, "%s must be a single value; quote it if it starts with a bracket or a brace", f.key)
	}
	text := n.Value
	if !f.is("command") {
		if text, err = d.expandIfUsed(n, f); err != nil {
			return err
		}
	}
	trimmed := strings.TrimSpace(text)
	switch words := strings.Fields(f.tag.Get("oneof")); {
	case trimmed == "" && (f.is("required") || f.is("path") || f.is("command")):
		return at(n, "%s is empty", f.key)
	case into.Type() == reflect.TypeFor[time.Duration]():
		duration, err := ParseDuration(text)
		if err != nil || duration <= 0 {
			return at(n, "%s must be a length of time above zero, such as 30s, 1h30m or 7d, not %.64q", f.key, n.Value)
		}
		into.SetInt(int64(duration))
	case f.is("auto") && strings.EqualFold(trimmed, "auto"):
		into.SetInt(planner.AutoRetries)
	case into.CanInt():
		least, _ := strconv.ParseInt(f.tag.Get("min"), 10, 32) // 0 without the tag
		number, err := strconv.ParseInt(trimmed, 10, 32)
		if errors.Is(err, strconv.ErrRange) && number > 0 {
			return at(n, "%s must be at most %d, not %.64q", f.key, number, n.Value)
		}
		if f.is("auto") && (err != nil || number < least) {
			return at(n, "%s must be auto or a whole number, %d or more, not %.64q", f.key, least, n.Value)
		}
		if err != nil || number < least {
			return at(n, "%s must be a whole number, %d or more, not %.64q", f.key, least, n.Value)
		}
		into.SetInt(number)
	case into.Kind() == reflect.Bool:
		word := strings.ToLower(trimmed)
		if word != "true" && word != "false" {
			return at(n, "%s must be true or false, not %.64q", f.key, n.Value)
		}
		into.SetBool(word == "true")
	case into.CanFloat():
		number, err := strconv.ParseFloat(trimmed, 64)
		if err != nil {
			return at(n, "%s must be a number, not %.64q", f.key, n.Value)
		}
		into.SetFloat(number)
	case len(words) > 0:
		word := strings.ToLower(trimmed)
		if !slices.Contains(words, word) {
			return at(n, "%s must be one of %s, not %.64q", f.key, strings.Join(words, ", "), n.Value)
		}
		into.SetString(word)
	case f.is("header") && strings.ContainsFunc(trimmed, func(r rune) bool { return r <= ' ' || r > '~' }):
		return at(n, "a token travels in a header, so it must be ASCII without spaces")
	case f.is("secret"):
		into.SetString(trimmed) // a value read from a file often keeps that file's last newline
	case f.is("path"), f.is("repo") && isPath(text):
		into.SetString(d.absolute(text))
	default:
		into.SetString(text)
	}
	return nil
}

var days = regexp.MustCompile(`[0-9.]+d`)

// ParseDuration is [time.ParseDuration] with days, spaces and any letter case.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	return time.ParseDuration(days.ReplaceAllStringFunc(text, func(match string) string {
		count, err := strconv.ParseFloat(strings.TrimSuffix(match, "d"), 64)
		if err != nil {
			return match
		}
		return strconv.FormatFloat(count*24, 'f', -1, 64) + "h"
	}))
}

func (d decoder) absolute(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(d.dir, path)
}
