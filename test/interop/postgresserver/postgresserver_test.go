package postgresserver_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop/postgresserver"
)

func TestEachServerTakesOnlyTheRightPassword(t *testing.T) {
	right := strings.Repeat("long", 250)
	for state, start := range map[string]func(testing.TB) *postgresserver.Server{
		"28P01": postgresserver.Start,
		"28000": func(tb testing.TB) *postgresserver.Server {
			return postgresserver.StartWithCheck(tb, func(user, password string) bool { return user == "app" && password == right })
		},
	} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			server.Exec("CREATE USER app PASSWORD '" + right + "'")
			conn, err := pgx.Connect(t.Context(), server.URL("app")+"&password="+right)
			require.NoError(t, err)
			require.NoError(t, conn.Close(t.Context()))

			_, err = pgx.Connect(t.Context(), server.URL("app")+"&password=wrong")
			assert.ErrorContains(t, err, "SQLSTATE "+state)
		})
	}
}
