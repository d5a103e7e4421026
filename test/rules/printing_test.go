package rules_test

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakegithub"
)

// secret is planted wherever one can be. No pattern would take it for a secret.
const secret = "planted-horse-battery"

// shown returns v as each verb, both of slog's handlers and JSON show it.
func shown[V any](v V) string {
	var out strings.Builder
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d", "%t", "%e"} {
		fmt.Fprintf(&out, verb, v)
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
	_ = json.NewEncoder(&out).Encode(v) // what it refuses, it does not show
	return out.String()
}

// asData prints a value whose exported fields hold a secret. In another struct's
// unexported field, fmt reads such fields and calls no method of ours.
func asData[V any](v V) string {
	return shown(v) + shown(&v) + shown([]V{v}) + shown(map[string]V{"key": v}) + shown(struct{ Exported V }{v})
}

// anywhere prints a value in unexported fields too.
func anywhere[V any](v V) string {
	type holder struct{ unexported V }
	return asData(v) + shown(holder{v}) + shown(&holder{v})
}

// spellings returns the planted secrets as text, numbers, hex and base64.
func spellings() []string {
	bytes, d := []byte(secret), fakegithub.Key().D
	return []string{
		secret, hex.EncodeToString(bytes), base64.StdEncoding.EncodeToString(bytes),
		strings.Trim(fmt.Sprintf("%d", bytes), "[]"), strings.TrimSuffix(strings.TrimPrefix(fmt.Sprintf("%#v", bytes), "[]byte{"), "}"),
		d.String(), d.Text(16), fmt.Sprint(d.Bits()[0]),
	}
}

func leaks(text string) bool {
	return slices.ContainsFunc(spellings(), func(spelling string) bool { return strings.Contains(text, spelling) })
}

func TestThePrintingTestCanFail(t *testing.T) {
	type plain struct{ text *struct{ string } }
	assert.True(t, leaks(anywhere(plain{&struct{ string }{secret}})))
	assert.True(t, leaks(asData(struct{ Bytes []byte }{[]byte(secret)})))
	assert.True(t, leaks(asData(fakegithub.Key())))
}

func TestNothingExportedPrintsASecret(t *testing.T) {
	for names, print := range exported {
		t.Run(names, func(t *testing.T) {
			text := print(t)
			require.NotEmpty(t, text)
			for _, spelling := range spellings() {
				if at := strings.Index(text, spelling); at >= 0 {
					t.Errorf("a secret is shown after: %s", text[max(0, at-300):at])
					break
				}
			}
		})
	}
}

// declaration matches a struct type, or a function that returns something, in api.txt.
var declaration = regexp.MustCompile(`(?m)^(?:\S*/)?(\w+): (?:type (\w+)(?:\[.*\])? struct$|func (\w+).*[^)\n]$|func (\w+).*\) \(.*\)$)`)

func TestEveryExportedTypeAndConstructorIsPrinted(t *testing.T) {
	api, err := os.ReadFile("../../api.txt")
	require.NoError(t, err)
	covered := strings.Fields(strings.Join(slices.Collect(maps.Keys(exported)), " ") + holdNoSecret)
	var declared []string
	for _, match := range declaration.FindAllStringSubmatch(string(api), -1) {
		name := match[1] + "." + match[2] + match[3] + match[4]
		declared = append(declared, name)
		if !strings.Contains(name, ".With") && match[1] != "tokentest" && !slices.Contains(covered, name) {
			t.Errorf("add %s to exported, or to holdNoSecret", name)
		}
	}
	assert.Subset(t, declared, covered)
}
