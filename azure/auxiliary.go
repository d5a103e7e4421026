package azure

import (
	"context"
	"net/http"
	"strings"

	"github.com/credfresh/credfresh/tokensource"
)

const auxiliaryHeader = "X-Ms-Authorization-Auxiliary"

// An auxiliaryToken is another tenant's token in a request to Resource Manager.
type auxiliaryToken struct {
	value   string
	renewer *tokensource.Renewer[string]
}

// auxiliaryTokens returns those in header, or nil unless all of them are c's.
func (c *Credential) auxiliaryTokens(header http.Header) []auxiliaryToken {
	if len(header[auxiliaryHeader]) != 1 {
		return nil
	}
	var tokens []auxiliaryToken
	for item := range strings.SplitSeq(header.Get(auxiliaryHeader), ", ") {
		value := strings.TrimPrefix(item, "Bearer ")
		ours := c.issued.find(value)
		if ours == nil {
			return nil
		}
		tokens = append(tokens, auxiliaryToken{value, c.group.Renewer(ours.key)})
	}
	return tokens
}

// updateAuxiliary brings tokens up to date and puts them in header. A refusal
// does not say which token it is about, so after one they are all replaced.
func updateAuxiliary(ctx context.Context, header http.Header, tokens []auxiliaryToken, refused bool) (err error) {
	items := make([]string, len(tokens))
	for i, t := range tokens {
		var next tokensource.Token[string]
		if refused {
			next, err = t.renewer.Replace(ctx, tokensource.Token[string]{Value: t.value})
		} else {
			next, err = t.renewer.Token(ctx)
		}
		if err != nil {
			return err
		}
		tokens[i].value, items[i] = next.Value, "Bearer "+next.Value
	}
	header.Set(auxiliaryHeader, strings.Join(items, ", "))
	return nil
}
