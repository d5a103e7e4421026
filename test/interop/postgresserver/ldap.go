package postgresserver

import (
	"encoding/asn1"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const namePrefix = "cn="

// The simple bind of RFC 4511, which is all that PostgreSQL asks of LDAP.
type (
	bindRequest struct {
		ID   int
		Bind struct {
			Version  int
			Name     []byte
			Password []byte `asn1:"tag:0"`
		} `asn1:"application,tag:0"`
	}
	bindResponse struct {
		ID     int
		Result struct {
			Code             asn1.Enumerated
			Matched, Message []byte
		} `asn1:"application,tag:1"`
	}
)

const invalidCredentials = 49

// serveLDAP returns the loopback port of a directory whose binds accept judges.
func serveLDAP(tb testing.TB, accept func(user, password string) bool) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { answerBind(conn, accept) })
		}
	})
	tb.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().(*net.TCPAddr).Port
}

func answerBind(conn net.Conn, accept func(user, password string) bool) {
	defer conn.Close()
	var req bindRequest
	for received, piece := []byte(nil), make([]byte, 4096); ; {
		n, err := conn.Read(piece)
		if err != nil {
			return
		}
		received = append(received, piece[:n]...)
		if _, err := asn1.Unmarshal(received, &req); err == nil {
			break
		}
	}
	resp := bindResponse{ID: req.ID}
	if !accept(strings.TrimPrefix(string(req.Bind.Name), namePrefix), string(req.Bind.Password)) {
		resp.Result.Code = invalidCredentials
	}
	if encoded, err := asn1.Marshal(resp); err == nil {
		_, _ = conn.Write(encoded) // PostgreSQL reports an answer that does not come
	}
}
