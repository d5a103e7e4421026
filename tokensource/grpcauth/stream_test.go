package grpcauth_test

import (
	"bytes"
	"context"
	"io"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// download makes a call with a stream of replies, and reads it to its end.
func (w *world) download(t *testing.T) error {
	stream, err := w.client.StreamingOutputCall(t.Context(), &request{Payload: payload(7)})
	if err != nil {
		return err
	}
	got, err := stream.Recv()
	if err != nil {
		return err
	}
	assert.Equal(t, []byte{7}, got.GetPayload().GetBody())
	_, err = stream.Recv()
	assert.Equal(t, io.EOF, err)
	return nil
}

// upload sends chunks of 1s, 2s and 3s from one buffer, and returns the server's
// sum. Like most senders, it stops at an error and asks for the status.
func (w *world) upload(t *testing.T, size int, opts ...grpc.CallOption) (int, error) {
	stream, err := w.client.StreamingInputCall(t.Context(), opts...)
	require.NoError(t, err)
	reused := &chunk{Payload: payload(make([]byte, size)...)}
	for b := range byte(3) {
		copy(reused.GetPayload().GetBody(), bytes.Repeat([]byte{b + 1}, size))
		if stream.Send(reused) != nil {
			break
		}
		synctest.Wait()
	}
	sum, err := stream.CloseAndRecv()
	return int(sum.GetAggregatedPayloadSize()), err
}

// startEcho returns a stream that has delivered a message.
func (w *world) startEcho(t *testing.T) grpc.BidiStreamingClient[request, reply] {
	stream, err := w.client.FullDuplexCall(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&request{}))
	_, err = stream.Recv()
	require.NoError(t, err)
	return stream
}

func refuseAfterHeader(ctx context.Context, _ string) error {
	_ = grpc.SendHeader(ctx, metadata.Pairs("accepted", "no"))
	return status.Error(codes.Unauthenticated, "token expired")
}

func TestARefusedUploadArrivesWholeOrFails(t *testing.T) {
	for name, c := range map[string]struct {
		size                      int
		opts                      []grpc.CallOption
		checkLater, header, fails bool
	}{
		"refused while sending":                 {size: 10},
		"refused before it passes the limit":    {size: 200 << 10},
		"refused at the end":                    {size: 10, checkLater: true},
		"refused at the end, after a header":    {size: 10, checkLater: true, header: true},
		"refused while sending, after a header": {size: 10, header: true, fails: true},
		"past the limit":                        {size: 100 << 10, checkLater: true, fails: true},
		"within a raised limit":                 {size: 100 << 10, checkLater: true, opts: []grpc.CallOption{grpc.MaxRetryRPCBufferSize(1 << 20)}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				if w.checkLater = c.checkLater; c.header {
					w.refuse = refuseAfterHeader
				}
				w.revoke(t)
				sum, err := w.upload(t, c.size, c.opts...)
				if c.fails {
					require.Equal(t, codes.Unauthenticated, status.Code(err))
					sum, err = w.upload(t, c.size)
				}
				require.NoError(t, err)
				assert.Equal(t, 6*c.size, sum)
				assert.Equal(t, 1, w.api.Refusals())
			})
		})
	}
}

func TestASenderAndAReceiverShareOneReplay(t *testing.T) {
	for i := range 40 {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			w.revoke(t)
			stream, err := w.client.FullDuplexCall(t.Context())
			require.NoError(t, err)
			var others sync.WaitGroup
			others.Go(func() {
				for b := range byte(50) {
					assert.NoError(t, stream.Send(&request{Payload: payload(bytes.Repeat([]byte{b}, 1+100*i)...)}))
				}
				assert.NoError(t, stream.CloseSend())
			})
			others.Go(func() {
				header, err := stream.Header()
				assert.NoError(t, err)
				assert.Equal(t, []string{"yes"}, header["accepted"])
			})
			for b := range byte(50) {
				got, err := stream.Recv()
				require.NoError(t, err)
				require.Equal(t, b, got.GetPayload().GetBody()[0])
			}
			_, err = stream.Recv()
			assert.Equal(t, io.EOF, err)
			others.Wait()
			assert.Equal(t, 1, w.api.Refusals())
		})
	}
}

func TestAStreamThatHasDeliveredAMessageIsNotReplayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		stream := w.startEcho(t)
		w.issuer.Revoke()
		require.NoError(t, stream.Send(&request{}))
		for range 2 {
			_, err := stream.Recv()
			assert.Equal(t, codes.Unauthenticated, status.Code(err))
		}
		assert.Equal(t, 2, w.api.Requests())

		require.NoError(t, w.call(t.Context()))
		assert.Equal(t, 1, w.api.Refusals(), "the next call has a new token")
	})
}

func TestHeaderIsThatOfTheStreamThatTheCallerGets(t *testing.T) {
	for accepted, code := range map[string]codes.Code{"yes": codes.OK, "no": codes.Unauthenticated} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			if accepted == "no" {
				w.refuse = refuseAfterHeader
			}
			w.revoke(t)
			stream, err := w.client.StreamingOutputCall(t.Context(), &request{})
			require.NoError(t, err)
			header, err := stream.Header()
			require.NoError(t, err)
			assert.Equal(t, []string{accepted}, header["accepted"])
			_, err = stream.Recv()
			assert.Equal(t, code, status.Code(err))
		})
	}
}
