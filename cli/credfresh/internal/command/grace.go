package command

import (
	"sync"

	"github.com/credfresh/credfresh/tokensource"
)

// reportRecovery returns an observer that says when a grace has ended well.
// Otherwise the last word would be a warning that time is running out.
func reportRecovery() func(tokensource.Event) {
	var waiting sync.Map // the names of credentials, as keys
	return func(e tokensource.Event) {
		switch e.Kind {
		case tokensource.EventWaiting:
			waiting.Store(e.Status.Name, true)
		case tokensource.EventRenewed:
			if _, was := waiting.LoadAndDelete(e.Status.Name); was {
				say(e.Status.Name + " works again; carrying on")
			}
		default:
		}
	}
}
