// Package tangopb holds the few messages that are exchanged with Tango.
package tangopb
