package stage

import (
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// SchemaOf returns what can tell whether the storage has been migrated, or nil.
func SchemaOf(s storage.Storage) pipeline.SchemaChecker {
	checker, _ := s.(pipeline.SchemaChecker)
	return checker
}
