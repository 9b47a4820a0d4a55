package gateway

import (
	"cmp"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	// pageBytes ends a page early, well within what a gRPC client accepts.
	pageBytes = 1 << 20
)

// A pager is the paging part of a list call.
type pager interface {
	GetPageSize() int32
	GetPageToken() string
}

// paged reads one page, and returns it with the token of the next.
func paged[T any, M proto.Message](
	call pager, read func(storage.Page) ([]T, error), number func(T) int64, convert func(T) M,
) (messages []M, next string, err error) {
	after, err := strconv.ParseInt(cmp.Or(call.GetPageToken(), "0"), 10, 64)
	if err != nil {
		return nil, "", entity.Errorf(entity.ErrInvalid, "the page token is not one that this server gave")
	}
	if call.GetPageSize() < 0 {
		return nil, "", entity.Errorf(entity.ErrInvalid, "the page size is negative")
	}
	size := min(int(cmp.Or(call.GetPageSize(), defaultPageSize)), maxPageSize)
	items, err := read(storage.Page{After: after, Limit: size + 1})
	if err != nil {
		return nil, "", err
	}
	var weight int
	for i, item := range items {
		if i == size || weight > pageBytes {
			return messages, strconv.FormatInt(number(items[i-1]), 10), nil
		}
		messages = append(messages, convert(item))
		weight += proto.Size(messages[i])
	}
	return messages, "", nil
}

// each visits all that read has, a page at a time.
func each[T any](read func(storage.Page) ([]T, error), number func(T) int64, visit func(T) error) error {
	for page := (storage.Page{Limit: defaultPageSize}); ; {
		items, err := read(page)
		if err != nil {
			return err
		}
		for _, item := range items {
			if err := visit(item); err != nil {
				return err
			}
			page.After = number(item)
		}
		if len(items) < page.Limit {
			return nil
		}
	}
}
