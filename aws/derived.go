package aws

import (
	"context"
	"strings"

	"github.com/credfresh/credfresh/tokensource"
)

// A namedSource is a Source of tokens that are signed with AWS keys.
type namedSource struct {
	name string
	tokensource.Source[string]
}

func (s namedSource) String() string { return s.name }

// failingSource reports a wrong argument at the first fetch.
func failingSource(err error) tokensource.Source[string] {
	return tokensource.Func[string](func(context.Context) (tokensource.Token[string], error) {
		return tokensource.Token[string]{}, tokensource.Permanent(err)
	})
}

// normalRegion forgives how a region was typed, since a wrong one shows only as a refused login.
func normalRegion(region string) string { return strings.ToLower(strings.TrimSpace(region)) }
