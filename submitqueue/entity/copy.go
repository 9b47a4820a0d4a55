package entity

// A Copy ties a submitted commit to the first-parent commit that carries it to
// trunk. The two are equal after a fast-forward.
type Copy struct {
	Source, Landed SHA
	// Request is the number of the request that brought it.
	Request int64
	// Ref is that of the change that brought it.
	Ref string
	// Added is set if the request added Landed to trunk. A commit that changed nothing
	// is tied to one that was there already.
	//
	// Format version 1 recorded neither Ref nor Added.
	Added bool
}
