//go:build linux && !amd64

package confine

var (
	legacyMetadataCalls map[uint32]func(arguments) metadataChange
	legacyTracedCalls   map[uint32]func(arguments) opening
	obsoleteCalls       []uint32
)
