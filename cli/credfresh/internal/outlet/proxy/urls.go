package proxy

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/credfresh/credfresh/internal/roundtrip"
)

// isWithin reports whether u's path is base's or below it, in any server's reading.
func isWithin(u, base *url.URL) bool {
	if base.Path == "" {
		return u.Opaque == "" && (u.Path == "" || u.Path[0] == '/')
	}
	// Some servers take \ for /, decode %2F before they resolve a path, or end a segment at ";".
	for segment := range strings.FieldsFuncSeq(u.Path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); strings.TrimSpace(name) == ".." {
			return false
		}
	}
	rest := u.EscapedPath() + "/"
	for want := range strings.SplitSeq(base.EscapedPath(), "/") {
		got, after, found := strings.Cut(rest, "/")
		if rest = after; !found || unescaped(got) != unescaped(want) {
			return false
		}
	}
	return true
}

func unescaped(segment string) string {
	text, _ := url.PathUnescape(segment) // EscapedPath made it
	return text
}

// rewriteLinks keeps a program that follows a redirect, or asks for the next page, on the proxy.
func (h *handler) rewriteLinks(resp *http.Response, ownHost string) {
	for _, name := range []string{"Location", "Content-Location", "Operation-Location", "Azure-Asyncoperation"} {
		for i, link := range resp.Header[name] {
			resp.Header[name][i] = h.forProgram(link, resp.Request.URL, ownHost)
		}
	}
	for i, value := range resp.Header["Link"] {
		parts := strings.Split(value, "<")
		for j := 1; j < len(parts); j++ {
			if link, rest, ok := strings.Cut(parts[j], ">"); ok && strings.Contains(link, "://") {
				parts[j] = h.forProgram(link, resp.Request.URL, ownHost) + ">" + rest
			}
		}
		resp.Header["Link"][i] = strings.Join(parts, "<")
	}
}

// forProgram returns a link that leads through the proxy if it points at upstream, and past it if not.
func (h *handler) forProgram(link string, asked *url.URL, ownHost string) string {
	target, err := asked.Parse(link)
	if err != nil {
		return link
	}
	switch {
	case !roundtrip.SameOrigin(target, h.Upstream):
		if strings.HasPrefix(link, "//") {
			return target.String() // or it would take the proxy's scheme
		}
		return link
	case isWithin(target, h.Upstream):
		target.Scheme, target.Host = "http", ownHost
	}
	return target.String()
}
