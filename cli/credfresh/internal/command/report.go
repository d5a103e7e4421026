package command

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/tokensource"
)

const momentLayout = "2006-01-02 15:04:05 UTC"

// renewal is what came of asking a source for a newer token.
type renewal string

const (
	renewalWorks   renewal = "works"
	renewalRepeats renewal = "repeats"
	renewalFails   renewal = "fails"
)

// outlook says whether a credential lasts long enough.
type outlook string

const (
	lastsYes     outlook = "yes"
	lastsNo      outlook = "no"
	lastsUnknown outlook = "unknown"
)

// A report is the result of "check" for one credential.
type report struct {
	Credential    string    `json:"credential"`
	Type          string    `json:"type"`
	Account       string    `json:"account,omitempty"`
	Identity      string    `json:"identity,omitempty"`
	LoginEnd      time.Time `json:"login_end,omitzero"`
	Expiry        time.Time `json:"expiry,omitzero"`
	ExpiryAssumed bool      `json:"expiry_assumed"`
	RenewAt       time.Time `json:"renew_at,omitzero"`
	Renewal       renewal   `json:"renewal,omitempty"`
	RenewalError  string    `json:"renewal_error,omitempty"`
	Lasts         outlook   `json:"lasts,omitempty"`
	Reason        string    `json:"reason,omitempty"`
	Error         string    `json:"error,omitempty"` // why there is no credential at all

	span    time.Duration
	login   credential.Login
	cause   error // why renewal fails, or will
	failure error // why the check fails, if it does
}

// newReport describes a Renewer that has been asked to replace its first token.
func newReport(status tokensource.Status, firstRenewAt time.Time, repeated bool) *report {
	r := &report{Credential: status.Name, Expiry: status.Expiry, ExpiryAssumed: status.ExpiryAssumed, RenewAt: firstRenewAt, cause: status.LastError}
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

func (r *report) add(login credential.Login) {
	r.login, r.LoginEnd = login, login.End.UTC().Truncate(time.Second)
	if login.NeverRenews() && r.cause == nil {
		r.Renewal, r.RenewalError, r.cause = renewalFails, login.Unrenewable.Error(), login.Unrenewable
	}
}

// lastExpiry returns the latest that a credential can expire which was issued before the login's end.
func (r *report) lastExpiry() time.Time {
	if r.RenewAt.After(r.LoginEnd) {
		return r.Expiry
	}
	return r.LoginEnd.Add(time.Until(r.Expiry))
}

// predict says whether the credential lasts for span.
func (r *report) predict(span time.Duration) {
	r.span, r.Lasts = span, lastsUnknown
	switch {
	case r.ExpiryAssumed && r.login.NeverRenews():
		r.Reason = "it cannot be renewed, and states no expiry"
	case r.ExpiryAssumed:
		r.Reason = "the source states no expiry"
	case time.Until(r.Expiry) >= span:
		r.Lasts, r.Reason = lastsYes, "it needs no renewal in that time"
	case !r.LoginEnd.IsZero() && time.Until(r.lastExpiry()) < span:
		r.Lasts, r.Reason = lastsNo, "the login ends at "+r.LoginEnd.Format(momentLayout)
		r.cause = &tokensource.ExpiredTokenError{Source: r.Credential, Expiry: r.lastExpiry(), Err: errors.New(r.Reason), Hint: r.login.Hint}
	case r.Renewal == renewalWorks && !r.LoginEnd.IsZero() && time.Until(r.LoginEnd) >= span:
		r.Lasts, r.Reason = lastsYes, "renewal works, and the login lasts that long"
	case r.Renewal == renewalWorks && !r.LoginEnd.IsZero():
		r.Reason = "the login ends sooner, and its last credential may or may not last"
	case r.Renewal == renewalWorks:
		r.Reason = "renewal works now, but the source does not say when its login ends"
	case r.Renewal == renewalRepeats:
		r.Reason = "it expires sooner, and the source may or may not have a newer one by then"
	case exit.Code(r.cause) == exit.Outage:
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
		return t.Format(momentLayout) + ", in " + message.Duration(max(time.Until(t), 0))
	}

	line("credential", r.Credential)
	if r.Identity != "" {
		line("account", r.Account)
		line("identity", r.Identity)
	}
	if r.ExpiryAssumed {
		line("expires", "not stated")
	} else {
		line("expires", moment(r.Expiry))
	}
	if r.login.NeverRenews() {
		line("renews", "never")
	} else {
		line("renews", moment(r.RenewAt))
	}
	if !r.LoginEnd.IsZero() {
		line("login ends", moment(r.LoginEnd))
	}
	line("renewal", map[renewal]string{
		renewalWorks:   "works",
		renewalRepeats: "the source answers, and has no newer credential yet",
		renewalFails:   "fails: " + strings.TrimPrefix(r.RenewalError, r.Credential+": "),
	}[r.Renewal])
	if r.Lasts != "" {
		line("lasts "+message.Duration(r.span), string(r.Lasts)+": "+r.Reason)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// writeTable writes a line for each report.
func writeTable(w io.Writer, reports []*report, span time.Duration) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	header := []string{"CREDENTIAL", "TYPE", "EXPIRES IN", "RENEWAL", "LASTS " + message.Duration(span), "IDENTITY"}
	rows := [][]string{header}
	for _, r := range reports {
		left, state := message.Duration(max(time.Until(r.Expiry), 0)), string(r.Renewal)
		if r.Error != "" {
			left, state = "-", map[int]string{exit.Login: "login needed", exit.Outage: "out of reach", exit.Config: "misconfigured"}[exit.Code(r.failure)]
		} else if r.ExpiryAssumed {
			left = "not stated"
		}
		rows = append(rows, []string{r.Credential, r.Type, left, state, cmp.Or(string(r.Lasts), "-"), cmp.Or(r.Identity, "-")})
	}
	for _, row := range rows {
		if span == 0 {
			row = slices.Delete(row, 4, 5)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}
