//go:build unix && !linux

package child

// heldPipes does nothing here, where another process's pipes cannot be opened.
type heldPipes map[string]struct{}

func (heldPipes) update([]*process, bool) {}
