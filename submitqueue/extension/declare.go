package extension

import "context"

type declarations[T any] struct{}

// Declare tells whoever is wiring a queue that an implementation brings a value of type T,
// such as the forge whose rules its changes must obey. It does nothing in an ordinary call.
//
// The value travels in the context because a wrapper passes the context on, whereas it
// hides the type and the extra methods of what it wraps.
func Declare[T any](ctx context.Context, value T) {
	if values, asked := ctx.Value(declarations[T]{}).(*[]T); asked {
		*values = append(*values, value)
	}
}

// Collect returns a context in which [Declare] appends each value of type T to values.
func Collect[T any](ctx context.Context, values *[]T) context.Context {
	return context.WithValue(ctx, declarations[T]{}, values)
}
