package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	defaultTimeout = time.Minute
	maxStdout      = 1 << 20
	keptStderr     = 32 << 10

	// pipeDelay is how long the pipes are read after the command has ended, if
	// a process that it left behind keeps them open.
	pipeDelay = 250 * time.Millisecond
)

var errTooLong = errors.New("printed more than 1 MiB, which is too much for a credential")

// output is what one run printed, as plain text.
type output struct {
	stdout  string
	stderr  string // its end, with secrets masked
	started time.Time
	zone    *time.Location // the command's own; nil if unknown
}

// run runs p once. Its error is marked as a Source's should be. worked says that
// it has given a token before.
func (p Program) run(ctx context.Context, worked bool) (output, error) {
	if err := p.check(); err != nil {
		return output{}, tokensource.Permanent(fmt.Errorf("cannot run %s: %w", p.base(), err))
	}
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	running, stop := context.WithCancel(ctx)
	defer stop()

	cmd := exec.CommandContext(running, p.Path, p.Args...)
	cmd.Dir = p.Dir
	cmd.Env = append(cmd.Environ(), p.Env...)
	zone := zoneOf(cmd.Env)
	if p.tool() == "az" {
		if zone == nil {
			// An old az states expiry in local time, so give it a zone that
			// both sides understand.
			cmd.Env, zone = append(cmd.Env, "TZ=UTC0"), time.UTC
		}
		if err := azLock.acquire(ctx, "az"); err != nil {
			return output{}, err
		}
		defer azLock.release()
	}

	stdout, stderr := &cappedWriter{overflow: stop}, &tailWriter{}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, pipeDelay
	if p.Interactive {
		cmd.Stdin, p.Stderr = os.Stdin, cmp.Or[io.Writer](p.Stderr, os.Stderr)
	}
	if p.Stderr != nil {
		cmd.Stderr = io.MultiWriter(stderr, p.Stderr)
	}
	if err := prepare(cmd, p.Interactive); err != nil {
		return output{}, tokensource.Permanent(fmt.Errorf("cannot run %s: %w", p.base(), err))
	}

	out := output{started: time.Now(), zone: zone}
	if err := cmd.Start(); err != nil {
		if ctx.Err() != nil {
			return output{}, fmt.Errorf("%s was not started: %w", p.base(), ctx.Err())
		}
		return output{}, startFailure(p.fromDir(cmd.Path), err)
	}
	err := cmd.Wait()
	if stdout.overflowed {
		return output{}, tokensource.Permanent(fmt.Errorf("%s %w", p.base(), errTooLong))
	}
	out.stdout = plainText(stdout.kept)
	out.stderr = maskStderr(stderr.text(), out.stdout, slices.Concat(cmd.Env, p.Args))

	switch state := cmd.ProcessState; {
	case state == nil:
		return output{}, fmt.Errorf("waiting for %s: %w", p.base(), err)
	case errors.Is(err, exec.ErrWaitDelay) && out.stdout == "": // a starved machine may not have read it yet
		return output{}, fmt.Errorf("%s ended, but none of its output arrived within %v", p.base(), pipeDelay)
	case state.Success(): // even if the pipes had to be closed on a grandchild
		return out, nil
	case ctx.Err() != nil:
		return output{}, p.interrupted(ctx.Err(), out)
	default:
		return output{}, p.failed(&exec.ExitError{ProcessState: state}, out, worked)
	}
}

// check finds what no system could run. It quotes nothing, since any of it may
// be a secret.
func (p Program) check() error {
	if p.Path == "" {
		return errors.New("no program is named")
	}
	if p.Dir != "" {
		if _, err := os.Stat(p.Dir + "/."); err != nil { // the system would blame the program
			return fmt.Errorf("its folder %s: %w", p.Dir, errors.Unwrap(err))
		}
	}
	for i, arg := range p.Args {
		if strings.ContainsRune(arg, 0) {
			return fmt.Errorf("argument %d holds a NUL byte", i+1)
		}
	}
	for i, entry := range p.Env {
		if strings.Index(entry, "=") < 1 || strings.ContainsRune(entry, 0) {
			return fmt.Errorf("entry %d of Env is not of the form NAME=value", i+1)
		}
	}
	return nil
}

func (p Program) interrupted(cause error, out output) error {
	what := "was cancelled"
	if errors.Is(cause, context.DeadlineExceeded) {
		what = "did not finish in " + time.Since(out.started).Round(100*time.Millisecond).String()
	}
	if said := redact.Tail(out.stderr, maxQuote); said != "" {
		what += fmt.Sprintf(", having said %q", said) // often a prompt that nobody saw
	}
	return fmt.Errorf("%s %s: %w", p.base(), what, cause)
}

// fromDir returns the file that the command's path leads to.
func (p Program) fromDir(path string) string {
	if p.Dir == "" || filepath.IsAbs(path) || filepath.Base(path) == path {
		return path
	}
	return filepath.Join(p.Dir, path)
}
