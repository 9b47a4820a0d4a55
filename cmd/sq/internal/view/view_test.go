package view

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
)

func TestJSONHasEveryFieldAndPlainNumbers(t *testing.T) {
	request := &pb.Request{Id: "main/1", Reason: "a\u009b\x1b\"", Build: 7, AcceptedAt: timestamppb.New(time.Unix(60, 0))}
	text := JSON(request)

	assert.Contains(t, text, `{"id":"main/1","queue":"","status":"","reason":"a\u009b\u001b\"","commit":"","changes":[],`)
	assert.Contains(t, text, `"build":7,"too_late":false,`)
	assert.Contains(t, text, `"accepted_at":"1970-01-01T00:01:00Z","updated_at":null`)
	assert.True(t, json.Valid([]byte(JSONArray([]*pb.Request{request, request}))))
	assert.Equal(t, "[]", JSONArray[*pb.Request](nil))

	var back pb.Request
	require.NoError(t, protojson.Unmarshal([]byte(text), &back))
	assert.True(t, proto.Equal(request, &back))
}

func TestJSONTellsAnUnknownFigureFromZero(t *testing.T) {
	assert.Contains(t, JSON(&pb.NodeHealth{Leases: new(int32(0))}), `"leases":0,"in_flight":null,`)
}

func TestNoViewPassesOnAControlSequence(t *testing.T) {
	const x = "\x1b[2J"
	request := &pb.Request{Id: x, Status: x, Reason: x, Commit: x, Strategy: x, Message: x, Submitter: x, Build: 1, Changes: []*pb.Change{{Name: x, Head: x}}}
	build := &pb.Build{Status: x, Requests: []string{x}, Trunk: x, Summary: x, Url: x}
	notes := []*pb.AuditNote{{Commit: x, Text: x}}

	var out strings.Builder
	v := View{screen.New(&out)}
	v.Request(request)
	v.Details(request)
	v.Requests([]*pb.Request{request})
	v.Tracker().Update(request)
	v.Explanation(&pb.Explanation{Request: request, Lines: []string{x}, Build: build, FailedTests: []*pb.FailedTest{{Test: x, Message: x}}, LogEnd: []string{x}})
	v.Flakes([]*pb.FlakyTest{{Test: x}})
	v.Quarantine([]*pb.Quarantine{{Test: x, By: x, Reason: x, Steady: true}})
	v.Builds([]*pb.Build{build})
	v.Excerpt("", []string{x})
	v.Audit(&pb.AuditResponse{Queue: x, Trunk: x, Outside: notes, Problems: notes})
	v.Queues([]*pb.Queue{{Name: x, Trunk: x, TrunkHealth: x, Pause: &pb.Pause{By: x, Reason: x}}})
	v.Gates(&pb.ListGatesResponse{
		Gates:  []*pb.Gate{{Group: x, Partition: x, Reason: x, By: x, Backend: x}},
		Parked: []*pb.Parked{{Group: x, Topic: x, Partition: x}},
	})
	v.DeadLetters([]*pb.DeadLetter{{Topic: x, Partition: x, Cause: x}})
	v.Health(&pb.HealthResponse{
		Checks: []*pb.Check{{Name: x, Verdict: x, Reason: x}, {Verdict: x, Reason: x, Follows: x}},
		Nodes:  []*pb.NodeHealth{{Id: x, Services: []string{x}, Version: x, Phase: x, Verdict: x, Reason: x}},
		Totals: []*pb.Total{{Title: x, Withheld: x}, {Title: x, Value: new(1.0)}},
	})
	v.Stages([]*pb.StageHealth{{Group: x}})

	assert.NotContains(t, out.String(), "\x1b")
	assert.Contains(t, out.String(), `\x1b[2J`)
}

func TestOnlyASteadyTestIsSaidToBeSteady(t *testing.T) {
	var out strings.Builder
	View{screen.New(&out)}.Quarantine([]*pb.Quarantine{{Test: "app.mended", Steady: true}, {Test: "app.shaky"}})
	assert.Contains(t, out.String(), "app.mended has become steady")
	assert.NotContains(t, out.String(), "app.shaky has become")
}

func TestAShortTableKeepsTheActiveRequests(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	tracker := View{screen.NewTerminal(nil, func() (int, int) { return 80, 24 })}.Tracker()
	for i, status := range []string{"landed", "building", "rejected", "queued", "queued"} {
		tracker.Update(&pb.Request{Id: fmt.Sprint("q/", i+1), Status: status})
	}
	firstWords := func(height int) (words []string) {
		for _, line := range tracker.Table(height) {
			words = append(words, strings.Fields(line)[0])
		}
		return words
	}

	assert.Equal(t, []string{"ID", "q/1", "q/2", "q/3", "q/4", "q/5"}, firstWords(20))
	assert.Equal(t, []string{"ID", "q/2", "q/3", "q/4", "q/5"}, firstWords(5))
	assert.Equal(t, []string{"ID", "q/2", "and"}, firstWords(3))
	assert.Equal(t, "and 2 more", tracker.Table(3)[2])
}

func TestATrackerForgetsOldOutcomes(t *testing.T) {
	tracker := View{screen.NewTerminal(nil, func() (int, int) { return 80, 24 })}.Tracker()
	for i := range 3 * keptEnded {
		tracker.Update(&pb.Request{Id: fmt.Sprint("q/", i), Status: "landed"})
	}
	assert.Len(t, tracker.Table(1000), 1+keptEnded)
}

func TestAPipeGetsEachStepOnce(t *testing.T) {
	var out strings.Builder
	tracker := View{screen.New(&out)}.Tracker()
	for _, r := range []*pb.Request{
		{Version: 2, Status: "queued"},
		{Version: 1, Status: "accepted"},
		{Version: 3, Status: "queued"},
		{Version: 4, Status: "landed"},
		{Version: 4, Status: "landed"},
	} {
		tracker.Update(r)
	}
	assert.Regexp(t, `^.* queued.*\n.* landed.*\n$`, out.String())
}

func TestSpan(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0.0s", 1250 * time.Millisecond: "1.2s", 90 * time.Second: "1m30s", 150 * time.Minute: "2h30m", 80 * time.Hour: "3d",
	} {
		assert.Equal(t, want, Span(d))
	}
}
