package messagequeue

import "time"

// Stats is what is in a store now, and what has lately passed through it. In the names
// of its parts, Lane means a subpartition.
type Stats struct {
	Lanes  []LaneGroup
	Topics map[string]TopicStats
	// NeverSubscribed lists the topics that hold messages and have never had a subscriber.
	NeverSubscribed []string
}

// A LaneState says what a subpartition's head waits for.
type LaneState string

// The states, each with what the head waits for.
const (
	Due      LaneState = "due"      // a consumer
	Leased   LaneState = "leased"   // the consumer that has it
	Lapsed   LaneState = "lapsed"   // a consumer, since the last one's lease ran out
	Deferred LaneState = "deferred" // the end of a hold or a backoff
)

// A LaneGroup sums up those subpartitions of one partition that are in the same state
// and about equally late. Either all of them are failing or none is.
type LaneGroup struct {
	Topic, Partition string
	State            LaneState
	Lanes, Messages  int
	Deepest          int           // the most messages in one subpartition
	Late             time.Duration // the longest that one has been due or lapsed
	FailingFor       time.Duration // the longest that one has been failing
}

// TopicStats counts what has become of a topic's messages.
type TopicStats struct {
	In, Out           int // appended, and acknowledged or dead-lettered, in the last hour
	DeadLetters       int
	RecentDeadLetters int // those of the last hour
}
