package config

import (
	"reflect"
	"slices"
	"strings"
)

// A field is a key of the schema. Its tags are:
//
//	yaml    the key, in lower case
//	oneof   the words that the value may be, in any letter case
//	min     the least that a number may be
//	for     the services that use the secrets in it or below it; the default is all
//	is      any of:
//	        required  it must be there and not blank
//	        filled    it may be left out, but not left empty, since leaving it out allows more
//	        path      it is relative to the file
//	        paths     it is a list of such paths
//	        repo      it is a git URL, or else a path
//	        command   ${NAME} is left for the shell
//	        auto      it is a number of retries, or the word auto
//	        choice    a map with one key, or just that key
//	        secret    it is trimmed, and hidden in logs and errors
//	        env       it is a map of variables, whose values may be secrets
//	        shared    its secrets are also read by any other service that has them
//	        fixed     it cannot be reloaded
//	        storage   it says where the state is kept, and [LoadStorage] reads it
//	        header    it must be fit for an HTTP header
//	        forge     it is a queue's block for a forge, which the server has a row for
//	        runner    it is one of a build's runners, which the server has a row for
type field struct {
	key   string
	index []int
	tag   reflect.StructTag
}

func (f field) is(trait string) bool { return slices.Contains(strings.Fields(f.tag.Get("is")), trait) }

// A struct of the schema may have any of these methods.
type (
	// setDefaults runs before its keys are read.
	defaulter interface{ setDefaults() }
	// turnOff runs in place of reading its keys, if its value is the word off.
	switchable interface{ turnOff() }
	// check runs after. It may [blame] one key.
	checker interface{ check() error }
	// clash compares an item of a list with an earlier one of the same type.
	clasher interface{ clash(earlier any) error }
	// checkIn is for a forge or a runner, and runs once its whole queue has been read.
	queueChecker interface{ checkIn(*Queue) error }
)

// A keyError is reported with the line of one key of the struct that is being checked.
type keyError struct {
	key string
	error
}

// blame returns a [keyError], or nil if err is nil.
func blame(key string, err error) error {
	if err == nil {
		return nil
	}
	return keyError{key, err}
}

func fieldsOf(t reflect.Type) (fields []field) {
	for _, f := range reflect.VisibleFields(t) {
		if key := f.Tag.Get("yaml"); key != "" {
			fields = append(fields, field{key, f.Index, f.Tag})
		}
	}
	return fields
}

func keys(fields []field) (names []string) {
	for _, f := range fields {
		names = append(names, f.key)
	}
	return names
}

// keysSet returns the keys of a struct that have a trait and a value, and those values.
func keysSet[T any](block *T, trait string) (keys []string, values []any) {
	v := reflect.ValueOf(block).Elem()
	for _, f := range fieldsOf(v.Type()) {
		if value := v.FieldByIndex(f.index); f.is(trait) && !value.IsZero() {
			keys, values = append(keys, f.key), append(values, value.Interface())
		}
	}
	return keys, values
}

// visitStrings calls visit with each string in v, other than those in maps.
func visitStrings(v reflect.Value, f field, visit func(field, string)) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.String:
		visit(f, v.String())
	case reflect.Slice:
		for _, item := range v.Seq2() {
			visitStrings(item, f, visit)
		}
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			visitStrings(v.FieldByIndex(f.index), f, visit)
		}
	}
}
