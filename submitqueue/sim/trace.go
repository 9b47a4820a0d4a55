package sim

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A Trace is a workload, in order of arrival.
type Trace []Change

// A Change is one line of a trace. Times are in seconds. A policy never sees
// Duration, Broken or BreaksWith.
type Change struct {
	ID       string  `json:"id"`
	At       float64 `json:"at"`
	Duration float64 `json:"duration"`
	// Estimate and Score are 0 if they are unknown.
	Estimate   float64         `json:"estimate,omitempty"`
	Targets    planner.Targets `json:"targets"`
	Score      float64         `json:"score,omitempty"`
	Broken     bool            `json:"broken,omitempty"`
	BreaksWith []string        `json:"breaks_with,omitempty"`
}

const (
	// latest bounds arrivals and longest durations, so that virtual time fits a
	// time.Duration. The first admits Unix times.
	latest, longest = 4e9, 30 * 24 * 3600
	shortest        = 0.001
	maxLineBytes    = 16 << 20
)

// ReadTrace reads one JSON object a line. An error names the line at fault.
func ReadTrace(r io.Reader) (Trace, error) {
	var trace Trace
	lineOf := map[string]int{}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineBytes)
	n := 1
	for ; lines.Scan(); n++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(line) == 0 {
			continue
		}
		c, err := parseChange(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", n, err)
		}
		if first, taken := lineOf[c.ID]; taken {
			return nil, fmt.Errorf("line %d: id %q is already used on line %d", n, c.ID, first)
		}
		trace, lineOf[c.ID] = append(trace, c), n
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", n, err)
	}
	if len(trace) == 0 {
		return nil, errors.New("the trace has no changes")
	}
	for _, c := range trace {
		for _, other := range c.BreaksWith {
			if lineOf[other] == 0 || other == c.ID {
				return nil, fmt.Errorf(`line %d: "breaks_with" names %q, which is no other change in the trace`, lineOf[c.ID], other)
			}
		}
	}
	slices.SortStableFunc(trace, func(a, b Change) int { return cmp.Compare(a.At, b.At) })
	return trace, nil
}

func parseChange(line []byte) (Change, error) {
	// The pointers tell a zero from a missing field.
	var c struct {
		Change
		At    *float64 `json:"at"`
		Score *float64 `json:"score"`
	}
	err := json.Unmarshal(line, &c)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		name := mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:]
		return Change{}, fmt.Errorf("%q cannot be a JSON %s", name, mismatch.Value)
	} else if ok {
		return Change{}, errors.New("not a JSON object; a trace has one change a line")
	}
	switch {
	case err != nil:
		err = fmt.Errorf("not valid JSON: %w", err)
	case c.ID == "":
		err = errors.New(`"id" is missing`)
	case c.At == nil || *c.At < 0 || *c.At > latest:
		err = fmt.Errorf(`"at" must be a number of seconds from 0 to %.0f`, latest)
	case c.Duration < shortest || c.Duration > longest:
		err = fmt.Errorf(`"duration" must be a number of seconds from 0.001 to %d`, longest)
	case c.Estimate < 0 || c.Estimate > longest:
		err = fmt.Errorf(`"estimate" must be a number of seconds from 0 to %d`, longest)
	case len(c.Targets) == 0 || slices.Contains(c.Targets, ""):
		err = errors.New(`"targets" must name at least one target; "*" is the whole repository`)
	case c.Score != nil && (*c.Score < 0 || *c.Score > 1):
		err = errors.New(`"score" must be a chance from 0 to 1`)
	}
	if err != nil {
		return Change{}, err
	}
	c.Change.At, c.Targets = *c.At, planner.NewTargets(c.Targets...)
	if c.Score != nil {
		// A score of 0 would read as unknown.
		c.Change.Score = max(*c.Score, 1e-6)
	}
	return c.Change, nil
}

// medianDuration returns the median of the changes' durations.
func (t Trace) medianDuration() float64 {
	durations := make([]float64, len(t))
	for i, c := range t {
		durations[i] = c.Duration
	}
	slices.Sort(durations)
	return (durations[(len(t)-1)/2] + durations[len(t)/2]) / 2
}

// Write writes the trace as [ReadTrace] reads it.
func (t Trace) Write(w io.Writer) error { return writeLines(w, t) }

func writeLines[T any](w io.Writer, values []T) error {
	buffer := bufio.NewWriter(w)
	lines := json.NewEncoder(buffer)
	for _, v := range values {
		if err := lines.Encode(v); err != nil {
			return err
		}
	}
	return buffer.Flush()
}
