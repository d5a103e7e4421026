package share_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/storetest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// marker stands for a secret. Nothing about it would make a filter mask it.
const marker = "plantedsecret"

// keys is a secret that hides from JSON.
type keys struct {
	ID     string
	Secret string `json:"-"`
}

func (keys) MarshalJSON() ([]byte, error) { return []byte(`"[redacted]"`), nil }

func fixed[T any](token tokensource.Token[T]) tokensource.Source[T] {
	return tokensource.Func[T](func(context.Context) (tokensource.Token[T], error) { return token, nil })
}

// storedToken returns the token under key, and fails if that takes a fetch.
func storedToken[T any](t *testing.T, store share.Store, key string) tokensource.Token[T] {
	t.Helper()
	token, err := share.Source(tokensource.Func[T](func(context.Context) (tokensource.Token[T], error) {
		t.Error("the stored token was passed over")
		return tokensource.Token[T]{}, errors.New("no token")
	}), store, key).Token(t.Context())
	require.NoError(t, err)
	return token
}

// The files in testdata/v1 are never rewritten: every later release must open
// them. Their times are those of a synctest bubble.
func TestFormatOneOpensAndIsWhatIsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now().UTC()
		checkGolden(t, "Billing API/read", tokensource.Token[string]{
			Value: "example-token", IssuedAt: now, RenewAt: now.Add(30 * time.Minute), Expiry: now.Add(time.Hour), Hint: "log in again",
		})
		checkGolden(t, "keys", tokensource.Token[keys]{
			Value: keys{"example-id", "example-secret"}, IssuedAt: now, Expiry: now.Add(time.Hour), ExpiryAssumed: true,
		})
		checkGolden(t, "lease", tokensource.Token[string]{Value: "example-token", IssuedAt: now, Expiry: now.Add(time.Hour), Leased: true})
	})
}

// The first release ignores fields that it does not know, and refuses a later
// version. So a record must be its own golden file but for added fields.
func TestTheFirstReleaseCanReadALeaseThatFailedToRenew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const key = "Billing API/read"
		now, folder, store := time.Now().UTC(), t.TempDir(), share.Dir(t.TempDir())
		require.NoError(t, os.CopyFS(folder, os.DirFS("testdata/v1")))
		_, err := share.Source(fixed(tokensource.Token[string]{
			Value: "example-token", Leased: true, RenewAt: now.Add(30 * time.Minute), Expiry: now.Add(time.Hour), Hint: "log in again",
		}), store, key).Token(t.Context())
		require.NoError(t, err)
		time.Sleep(45 * time.Minute)
		_, err = share.Source(tokensource.Func[string](func(context.Context) (tokensource.Token[string], error) {
			return tokensource.Token[string]{}, errors.New("the issuer is down")
		}), store, key).Token(t.Context())
		require.NoError(t, err)

		added := `{"leased":true,"failed_at":"2000-01-01T00:45:00Z",`
		assert.JSONEq(t, strings.Replace(storetest.Get(t, share.Dir(folder), key), "{", added, 1), storetest.Get(t, store, key))
	})
}

func checkGolden[T any](t *testing.T, key string, want tokensource.Token[T]) {
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS("testdata/v1")))
	golden, fresh := share.Dir(folder), share.Dir(t.TempDir())
	_, err := share.Source(fixed(want), fresh, key).Token(t.Context())
	require.NoError(t, err)

	var fields [2]map[string]json.RawMessage
	for i, store := range []share.Store{golden, fresh} {
		assert.Equal(t, want, storedToken[T](t, store, key))
		require.NoError(t, json.Unmarshal([]byte(storetest.Get(t, store, key)), &fields[i]))
		delete(fields[i], "value") // gob's type numbers vary with what a process has encoded before
	}
	assert.Equal(t, fields[0], fields[1])
}

func TestARecordSavedByAnEditorStillOpens(t *testing.T) {
	store := share.Dir(t.TempDir())
	_, err := share.Source(fixed(tokensource.Token[string]{Value: "token"}), store, "key").Token(t.Context())
	require.NoError(t, err)
	storetest.Set(t, store, "key", "\ufeff"+strings.Replace(storetest.Get(t, store, "key"), "{", "{\r\n  \"note\": [1],\r\n", 1)+"\r\n")
	assert.Equal(t, "token", storedToken[string](t, store, "key").Value)
}

var damagedRecords = []string{
	marker,
	"\x00\x00\x00\x00",
	"null",
	`{"format":"credfresh-token","version":1,"value":"` + marker,
	`{"format":"credfresh-token","version":"` + marker + `"}`,
	`{"format":"credfresh-token","version":1,"fetched_at":"` + marker + `"}`,
	`{"format":"credfresh-token","version":1,"fetched_at":"2000-01-01T00:00:00Z","value":"` + marker + `AAA"}`,
	`{"format":"credfresh-token","version":1,"fetched_at":"2000-01-01T00:00:00Z","value":"AwwAAA=="}`, // an empty string
}

func TestADamagedTokenIsFetchedAgainAndNeverQuoted(t *testing.T) {
	for _, record := range damagedRecords {
		f := newFleet(t, 2, tokentest.Script{})
		storetest.Set(t, f.dir, "key", record)
		f.call()
		assert.Equal(t, 1, f.fetches(), record)
		assert.Equal(t, 1, strings.Count(f.warnings(), "the stored token is damaged"), record)
		assert.NotContains(t, f.warnings(), marker)
	}
}

func TestANewerFormatOrAnotherKindOfValueIsLeftAlone(t *testing.T) {
	for message, record := range map[string]string{
		"stored in format 2 and this program reads format 1": `{"format":"credfresh-token","version":2,"value":{"a":"` + marker + `"}}`,
		"something other than a shared token":                `{"format":"` + marker + `","version":1}`,
	} {
		f := newFleet(t, 1, tokentest.Script{})
		storetest.Set(t, f.dir, "key", record)
		_, err := f.members[0].Token(t.Context())
		require.ErrorContains(t, err, message)
		assert.True(t, tokensource.IsFatal(err))
		assert.NotContains(t, fmt.Sprintf("%+v %s", err, f.warnings()), marker)
		assert.Equal(t, record, storetest.Get(t, f.dir, "key"))
	}
}

func TestEveryProcessHoldsAnEqualValue(t *testing.T) {
	type session struct {
		Began  time.Time
		Scopes []string
		Claims map[string][]byte
		Parent *session
	}
	store := share.Dir(t.TempDir())
	value := &session{time.Now(), []string{}, map[string][]byte{"a": {0xff}}, &session{Scopes: []string{"read"}}}
	fetched, err := share.Source(fixed(tokensource.Token[*session]{Value: value}), store, "key").Token(t.Context())
	require.NoError(t, err)
	assert.Equal(t, fetched.Value, storedToken[*session](t, store, "key").Value)
	assert.True(t, value.Began.Equal(fetched.Value.Began))
	assert.Equal(t, value.Claims, fetched.Value.Claims)
	assert.Equal(t, value.Parent, fetched.Value.Parent)
}

func TestAValueThatCannotBeStoredWholeIsRefused(t *testing.T) {
	type hidden struct{ ID, secret string }
	refused(t, "the field secret of share_test.hidden is not exported", map[string][]*hidden{"a": {{ID: "id", secret: marker}}})
	refused(t, "func() string is not plain data", struct{ Sign func() string }{})
	refused(t, "error is not plain data", map[error]string{})
	refused(t, "none to decode it", oneWay{"id"})
}

type oneWay struct{ ID string }

func (o oneWay) MarshalBinary() ([]byte, error) { return []byte(o.ID), nil }

func refused[T any](t *testing.T, message string, value T) {
	t.Helper()
	_, err := share.Source(fixed(tokensource.Token[T]{Value: value}), share.Dir(t.TempDir()), "key").Token(t.Context())
	assert.ErrorContains(t, err, message)
	assert.True(t, tokensource.IsFatal(err))
}

// oneValue is a Store of one value, for one goroutine.
type oneValue []byte

func (v *oneValue) Update(ctx context.Context, _ string, change func(context.Context, []byte) ([]byte, error)) error {
	next, err := change(ctx, *v)
	if err == nil {
		*v = next
	}
	return err
}

func FuzzAnyRecordGivesATokenOrIsLeftAlone(f *testing.F) {
	for _, record := range damagedRecords {
		f.Add([]byte(record))
	}
	f.Add([]byte(`{"format":"credfresh-token","version":2}`))
	f.Add([]byte(`{"format":"credfresh-token","version":1,"value":"BAwAAWE=","fetched_at":"2000-01-01T00:00:00Z","expiry":"9999-01-01T00:00:00Z"}`))
	f.Fuzz(func(t *testing.T, record []byte) {
		store := oneValue(record)
		src := share.Source(fixed(tokensource.Token[string]{Value: "new"}), &store, "key")
		_, err := tokensource.New(src, tokensource.WithLogger(slog.New(slog.DiscardHandler))).Token(t.Context())
		if err != nil {
			assert.Regexp(t, "stored in format|something other than", err.Error())
			assert.Equal(t, record, []byte(store))
		}
	})
}
