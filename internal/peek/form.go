package peek

import (
	"io"
	"net/http"
	"net/url"
)

// Form returns the form in req's body, even after req has been sent. It is
// empty if the body is of another kind or cannot be read again.
func Form(req *http.Request) url.Values {
	if req.GetBody == nil {
		return nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil
	}
	defer body.Close()
	text, _ := io.ReadAll(body) // it is in memory
	form, _ := url.ParseQuery(string(text))
	return form
}
