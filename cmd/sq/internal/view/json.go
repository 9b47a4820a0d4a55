package view

import (
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/submitqueue/submitqueue/platform/safetext"
)

// JSON returns m on one line, with every field, under its name in the contract
// and in that order. protojson would quote each int64, which scripts trip over.
func JSON(m proto.Message) string {
	message := m.ProtoReflect()
	if !message.IsValid() {
		return "null"
	}
	if at, ok := m.(*timestamppb.Timestamp); ok {
		return Literal(at.AsTime())
	}
	fields := message.Descriptor().Fields()
	return sequence("{", "}", fields.Len(), func(i int) string {
		field := fields.Get(i)
		if field.HasOptionalKeyword() && !message.Has(field) {
			return Literal(field.Name()) + ":null" // not known, which is not zero
		}
		return Literal(field.Name()) + ":" + value(message.Get(field))
	})
}

// JSONArray returns messages on one line.
func JSONArray[M proto.Message](messages []M) string {
	return sequence("[", "]", len(messages), func(i int) string { return JSON(messages[i]) })
}

func value(v protoreflect.Value) string {
	switch v := v.Interface().(type) {
	case protoreflect.Message:
		return JSON(v.Interface())
	case protoreflect.List:
		return sequence("[", "]", v.Len(), func(i int) string { return value(v.Get(i)) })
	default:
		return Literal(v)
	}
}

func sequence(start, end string, n int, item func(int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return start + strings.Join(items, ",") + end
}

// Literal returns a string, number, boolean or time as JSON. It also escapes
// the control characters that JSON allows and a terminal obeys.
func Literal(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		return "null"
	}
	var safe strings.Builder
	for _, r := range string(data) {
		if safetext.IsControl(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
