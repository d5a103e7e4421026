package command

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// interruptibly runs f under a context that Ctrl-C, SIGTERM or SIGHUP ends. The
// caller can then close its Renewers, which stops the tools that they are running.
func interruptibly(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	signals := make(chan os.Signal, 1)
	defer signal.Stop(signals)
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	go func() {
		select {
		case sig := <-signals:
			number, _ := sig.(syscall.Signal)
			cancel(&ending{code: 128 + int(number), interrupted: number == syscall.SIGINT})
		case <-ctx.Done():
		}
	}()

	err := f(ctx)
	var end *ending
	if errors.As(context.Cause(ctx), &end) {
		return end
	}
	return err
}
