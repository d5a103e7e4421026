package message

import (
	"fmt"
	"sync"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/tokensource"
)

// reminderGap is the least time between two warnings about one credential.
const reminderGap = time.Minute

// Renewals returns an observer that warns while renewal fails. advise may improve an error's advice.
//
// It says nothing of a credential that has never worked, since whoever asked for that gets the error.
func Renewals(advise func(error) error) func(tokensource.Event) {
	var warned sync.Map // when each credential was last warned of
	return func(event tokensource.Event) {
		name, left := event.Status.Name, time.Until(event.Status.Expiry)
		var happened string
		switch last, _ := warned.Load(name); {
		case event.Kind == tokensource.EventRenewed, event.Kind == tokensource.EventRepeated && last != nil && event.Status.ExpiryAssumed:
			warned.Delete(name)
			Recovered(name)
			return
		case event.Err == nil || event.Status.Expiry.IsZero() && event.Kind != tokensource.EventWaiting:
			return
		case event.Kind == tokensource.EventWaiting:
			happened = fmt.Sprintf("waiting for a new token for %s (giving up in %s)", name, Duration(event.Duration))
		case event.Kind != tokensource.EventFailed && event.Kind != tokensource.EventGaveUp:
			return
		case last != nil && time.Since(last.(time.Time)) < reminderGap:
			return
		case left > 0 && !event.Status.ExpiryAssumed:
			happened = fmt.Sprintf("could not renew %s (%s left)", name, Duration(left))
		default:
			happened = "could not renew " + name
		}
		warned.Store(name, time.Now())
		failure := exit.Explain(advise(event.Err))
		failure.Subject = name
		Fail(happened, failure)
	}
}
