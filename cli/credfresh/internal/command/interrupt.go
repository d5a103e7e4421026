package command

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// interruptibly runs f under a context that a signal to end cancels. The caller
// can then close its Renewers, which stops the tools that they are running.
// Such a signal decides the result even if it comes as f returns.
func interruptibly(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, notIgnored(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)...)
	first := make(chan os.Signal)
	go func() {
		sig := <-signals
		cancel()
		first <- sig
	}()

	err := f(ctx)
	signal.Stop(signals)
	close(signals)
	if number, ok := (<-first).(syscall.Signal); ok {
		return &exitError{Code: 128 + int(number), Interrupted: number == syscall.SIGINT}
	}
	return err
}

// notIgnored returns the signals that are not being ignored, as under nohup.
func notIgnored(signals ...os.Signal) []os.Signal { return slices.DeleteFunc(signals, signal.Ignored) }
