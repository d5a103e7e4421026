package pgxauth

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/credfresh/credfresh/tokensource"
)

// requireTLS drops each way to connect that would show the token to the network.
// Under sslmode=prefer, pgx takes such a way even after a refusal over TLS.
func requireTLS(cfg *pgconn.Config) error {
	first := &pgconn.FallbackConfig{Host: cfg.Host, Port: cfg.Port, TLSConfig: cfg.TLSConfig}
	ways := slices.DeleteFunc(append([]*pgconn.FallbackConfig{first}, cfg.Fallbacks...), isInsecure)
	if len(ways) == 0 {
		return tokensource.Permanent(fmt.Errorf(
			"pgxauth: will not send the token to %s without TLS; set sslmode=verify-full or use pgxauth.WithPlaintext", cfg.Host))
	}
	cfg.Host, cfg.Port, cfg.TLSConfig, cfg.Fallbacks = ways[0].Host, ways[0].Port, ways[0].TLSConfig, ways[1:]
	return nil
}

func isInsecure(way *pgconn.FallbackConfig) bool {
	network, _ := pgconn.NetworkAddress(way.Host, way.Port)
	local := network == "unix" || strings.EqualFold(way.Host, "localhost") || net.ParseIP(way.Host).IsLoopback()
	return way.TLSConfig == nil && !local
}
