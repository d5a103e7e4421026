package fakegoogle

import (
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strconv"
)

// Project is the metadata server's, and that of each key.
const Project = "project"

// routeAPIs serves a little of Cloud Storage, which keeps nothing. Any bucket
// exists, and its labels say who asked and for which quota project.
func (c *Cloud) routeAPIs() {
	c.apis.HandleFunc("GET /computeMetadata/v1/project/project-id", func(w http.ResponseWriter, _ *http.Request) {
		Reply{Status: http.StatusOK, Body: Project}.write(w)
	})
	c.handleAPI("/storage/v1/b/{bucket}", func(req *http.Request, grant Grant) Reply {
		return ok(`{"kind":"storage#bucket","id":%[1]s,"name":%[1]s,"location":"EU","projectNumber":"1","labels":{"caller":%s,"quota":%s}}`,
			req.PathValue("bucket"), grant.Principal, req.Header.Get("X-Goog-User-Project"))
	})
	c.handleAPI("POST /upload/storage/v1/b/{bucket}/o", serveUpload)
}

func (c *Cloud) handleAPI(pattern string, serve func(*http.Request, Grant) Reply) {
	c.apis.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
		switch grant, live := c.admit(req.Header.Get("Authorization")); {
		case live:
			serve(req, grant).write(w)
		case grant.Principal != "":
			tokenExpired.write(w)
		default:
			tokenInvalid.write(w)
		}
	})
}

// serveUpload reports the size of a multipart upload's last part, which is the object.
func serveUpload(req *http.Request, _ Grant) Reply {
	_, params, _ := mime.ParseMediaType(req.Header.Get("Content-Type")) // with no boundary there is no part
	parts, size := multipart.NewReader(req.Body, params["boundary"]), int64(0)
	for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
		size, _ = io.Copy(io.Discard, part) // a broken part shows in its size
	}
	return ok(`{"kind":"storage#object","size":%s}`, strconv.FormatInt(size, 10))
}
