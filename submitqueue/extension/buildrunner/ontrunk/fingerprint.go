package ontrunk

import (
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
)

// Fingerprint implements [extension.Fingerprinter].
func (d Direct) Fingerprint() entity.Digest { return extension.FingerprintOf(d.CI) }

// Fingerprint implements [extension.Fingerprinter].
func (p Pushed) Fingerprint() entity.Digest { return extension.FingerprintOf(p.CI) }
