package command

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/tokensource"
)

// renewal is what came of asking a source for a newer token.
type renewal string

const (
	renewalWorks   renewal = "works"
	renewalRepeats renewal = "repeats"
	renewalFails   renewal = "fails"
)

// verdict says whether a credential lasts long enough.
type verdict string

const (
	lastsYes     verdict = "yes"
	lastsNo      verdict = "no"
	lastsUnknown verdict = "unknown"
)

// A report is the result of "check".
type report struct {
	Credential    string    `json:"credential"`
	Expiry        time.Time `json:"expiry"`
	ExpiryAssumed bool      `json:"expiry_assumed"`
	RenewAt       time.Time `json:"renew_at"`
	Renewal       renewal   `json:"renewal"`
	RenewalError  string    `json:"renewal_error,omitempty"`
	Lasts         verdict   `json:"lasts,omitempty"`
	Reason        string    `json:"reason,omitempty"`

	span time.Duration
}

// newReport describes a Renewer that has been asked to replace its first token.
func newReport(status tokensource.Status, firstRenewAt time.Time, repeated bool) *report {
	r := &report{Credential: status.Name, Expiry: status.Expiry, ExpiryAssumed: status.ExpiryAssumed, RenewAt: firstRenewAt}
	switch {
	case status.LastError != nil:
		r.Renewal, r.RenewalError = renewalFails, status.LastError.Error()
	case repeated:
		r.Renewal = renewalRepeats
	default:
		r.Renewal, r.RenewAt = renewalWorks, status.RenewAt
	}
	r.Expiry, r.RenewAt = r.Expiry.UTC().Truncate(time.Second), r.RenewAt.UTC().Truncate(time.Second)
	return r
}

// judge says whether the credential lasts for span, given why renewal failed.
func (r *report) judge(span time.Duration, failed error) {
	r.span, r.Lasts = span, lastsUnknown
	switch {
	case r.ExpiryAssumed:
		r.Reason = "the source states no expiry"
	case time.Until(r.Expiry) >= span:
		r.Lasts, r.Reason = lastsYes, "it needs no renewal in that time"
	case r.Renewal == renewalWorks:
		r.Reason = "renewal works now, but the source does not say when its login ends"
	case r.Renewal == renewalRepeats:
		r.Reason = "it expires sooner, and the source may or may not have a newer one by then"
	case exit.Code(failed) == exit.Outage:
		r.Reason = "it expires sooner, and the issuer is out of reach for now"
	default:
		r.Lasts, r.Reason = lastsNo, "it expires sooner and cannot be renewed"
	}
}

func (r *report) writeJSON(w io.Writer) error { return json.NewEncoder(w).Encode(r) }

func (r *report) writeText(w io.Writer) error {
	var text strings.Builder
	line := func(label, value string) { fmt.Fprintf(&text, "%-12s %s\n", label+":", value) }
	moment := func(t time.Time) string {
		return t.Format("2006-01-02 15:04:05 UTC") + ", in " + brief(max(time.Until(t), 0))
	}

	line("credential", r.Credential)
	if r.ExpiryAssumed {
		line("expires", "not stated")
	} else {
		line("expires", moment(r.Expiry))
	}
	line("renews", moment(r.RenewAt))
	line("renewal", map[renewal]string{
		renewalWorks:   "works",
		renewalRepeats: "the source answers, and has no newer credential yet",
		renewalFails:   "fails: " + strings.TrimPrefix(r.RenewalError, r.Credential+": "),
	}[r.Renewal])
	if r.Lasts != "" {
		line("lasts "+brief(r.span), string(r.Lasts)+": "+r.Reason)
	}
	_, err := io.WriteString(w, text.String())
	return err
}
