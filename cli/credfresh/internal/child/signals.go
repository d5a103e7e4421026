package child

import (
	"os"
	"os/signal"
)

// Signals is a queue of the signals that this process has caught.
type Signals chan os.Signal

// catch gives each kind a channel of its own. The runtime drops what does not
// fit, and a burst of one kind must not push out another.
func (s Signals) catch(kinds ...os.Signal) {
	for _, kind := range kinds {
		caught := make(chan os.Signal, 16)
		signal.Notify(caught, kind)
		go func() {
			for sig := range caught {
				s <- sig
			}
		}()
	}
}
