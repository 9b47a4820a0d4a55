package entity

import "time"

// KeepActions is how long the record of who did what reaches back.
const KeepActions = 400 * 24 * time.Hour

// An Action is one entry in the record of who did what.
type Action struct {
	// Number is given by the store. A later action has a higher one.
	Number int64     `json:"-"`
	At     time.Time `json:"at"`
	// Queue is empty if the action concerns the whole server.
	Queue string     `json:"queue,omitempty"`
	Kind  ActionKind `json:"kind"`
	// Subject is what it was done to, such as a request, a gate or a test.
	Subject string `json:"subject,omitempty"`
	// Detail is the reason that was given, or what changed.
	Detail string `json:"detail,omitempty"`
	By     string `json:"by,omitempty"`
	// ByID is the id of the token or the person. It is empty for a forge's user, and on a
	// server that admits everybody, where By is only what the caller said.
	ByID string `json:"by_id,omitempty"`
	Via  string `json:"via"`
}

// An ActionKind says what was done.
type ActionKind string

// The kinds of action.
const (
	ActionPause        ActionKind = "pause"
	ActionResume       ActionKind = "resume"
	ActionFreeze       ActionKind = "freeze"
	ActionUnfreeze     ActionKind = "unfreeze"
	ActionHotfix       ActionKind = "hotfix"
	ActionPriority     ActionKind = "priority"
	ActionCancel       ActionKind = "cancel"
	ActionRevert       ActionKind = "revert"
	ActionCloseGate    ActionKind = "close-gate"
	ActionOpenGate     ActionKind = "open-gate"
	ActionQuarantine   ActionKind = "quarantine"
	ActionUnquarantine ActionKind = "unquarantine"
	ActionReplay       ActionKind = "replay"
	ActionReload       ActionKind = "reload"
	ActionRevoke       ActionKind = "revoke"
)
