package golang

import "github.com/submitqueue/submitqueue/submitqueue/entity"

// Fingerprint implements extension.Fingerprinter. The analyzer has no settings.
func (*Analyzer) Fingerprint() entity.Digest { return entity.DigestOf("go") }
