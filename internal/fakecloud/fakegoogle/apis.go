package fakegoogle

import (
	"net/http"
)

// Project is the metadata server's, and that of each key.
const Project = "project"

// routeAPIs serves Cloud Storage's buckets. Any bucket exists, and its labels
// say who asked and for which quota project.
func (c *Cloud) routeAPIs() {
	c.apis.HandleFunc("GET /computeMetadata/v1/project/project-id", func(w http.ResponseWriter, _ *http.Request) {
		Reply{Status: http.StatusOK, Body: Project}.write(w)
	})
	c.apis.HandleFunc("/storage/v1/b/{bucket}", func(w http.ResponseWriter, req *http.Request) {
		switch grant, live := c.admit(req.Header.Get("Authorization")); {
		case live:
			ok(`{"kind":"storage#bucket","id":%[1]s,"name":%[1]s,"location":"EU","projectNumber":"1","labels":{"caller":%s,"quota":%s}}`,
				req.PathValue("bucket"), grant.Principal, req.Header.Get("X-Goog-User-Project")).write(w)
		case grant.Principal != "":
			tokenExpired.write(w)
		default:
			tokenInvalid.write(w)
		}
	})
}
