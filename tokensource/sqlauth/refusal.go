package sqlauth

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"regexp"
	"strings"

	"github.com/credfresh/credfresh/tokensource"
)

// These read the text, since few drivers' errors have a method for their code,
// and errors.As finds only the first of several hosts'.
var (
	saysFailedLogin = regexp.MustCompile(`(?i)\bError 1045\b|SQLSTATE.28(000|P01)\b|\(28000\)|authentication failed|login failed for user`)

	aboutSomethingElse = regexp.MustCompile(`(?i)` + strings.Join([]string{
		// The server is full, starting or stopping, or has no such database.
		`SQLSTATE.(53|57|58|3D)\w{3}\b|\bError (1040|1049|1053|1129|1203|1226)\b|\b(10928|10929|40501|40613)\b\)`,
		`too many (\w+ )?(connections|clients|sessions)|not currently available|is (currently )?busy|cannot open database|\bORA-(00018|00020|01033|01034|12\d{3})\b`,
		// No answer came.
		`\bdial |connection (refused|reset)|broken pipe|no such host|timeout|timed out|\bEOF\b|(bad|invalid) connection|\b(tls|ssl|x509)\b`,
		// pgx logged in, and the program's own check failed.
		`AfterConnect error|ValidateConnect failed`,
	}, "|"))
)

// MarkRefusal is the default for [WithRefusal], here and in package pgxauth. It
// marks the error of a connection as [tokensource.MaybeRefused], unless it is known
// to be about something other than the login: the network, TLS, a missing
// database, or a server that is full, starting or stopping.
func MarkRefusal(err error) error {
	if err == nil {
		return nil
	}
	text := textWithState(err)
	if !saysFailedLogin.MatchString(text) && (unanswered(err) || aboutSomethingElse.MatchString(text)) {
		return err
	}
	return tokensource.MaybeRefused(err)
}

func unanswered(err error) bool {
	var network net.Error // context.DeadlineExceeded is one
	return errors.As(err, &network) || errors.Is(err, context.Canceled) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.ErrClosedPipe)
}

// textWithState adds the code that lib/pq gives only by a method.
func textWithState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return err.Error() + " SQLSTATE " + coded.SQLState()
	}
	return err.Error()
}
