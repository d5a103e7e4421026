package grpcauth

import (
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A finisher holds a call's OnFinish callbacks, which gRPC would run at the end
// of each attempt. It is nil if the call has none.
type finisher struct {
	callbacks []func(error)
	done      atomic.Bool
}

// withoutOnFinish moves the callbacks in opts to a finisher.
func withoutOnFinish(opts []grpc.CallOption) ([]grpc.CallOption, *finisher) {
	if !slices.ContainsFunc(opts, func(opt grpc.CallOption) bool { _, ok := opt.(grpc.OnFinishCallOption); return ok }) {
		return opts, nil
	}
	var rest []grpc.CallOption
	f := new(finisher)
	for _, opt := range opts {
		if onFinish, ok := opt.(grpc.OnFinishCallOption); ok {
			f.callbacks = append(f.callbacks, onFinish.OnFinish)
		} else {
			rest = append(rest, opt)
		}
	}
	return rest, f
}

// once runs the callbacks, unless they have been run.
func (f *finisher) once(outcome error) {
	if f == nil || f.done.Swap(true) {
		return
	}
	for _, callback := range f.callbacks {
		callback(outcome)
	}
}

// unlessRefusable is the OnFinish of a stream's attempt. gRPC ends an abandoned
// stream on a goroutine of its own, so that must be passed on here. It finds any
// other failure within a method of the stream, which knows if a replay follows.
func (f *finisher) unlessRefusable(outcome error) {
	if code := status.Code(outcome); code == codes.OK || code == codes.Canceled || code == codes.DeadlineExceeded {
		f.once(outcome)
	}
}
