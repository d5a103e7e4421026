package fakecloud

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ResourceID names a resource that is slow to create.
const ResourceID = "/subscriptions/" + SubscriptionID + "/resourceGroups/demo/providers/Microsoft.Sql/managedInstances/slow"

const operationsPath = "/subscriptions/" + SubscriptionID + "/providers/Microsoft.Resources/operations/"

type resource struct {
	ID         string            `json:"id"`
	Name       string            `json:"name"`
	Location   string            `json:"location,omitempty"`
	Tags       map[string]string `json:"tags,omitempty"`
	Properties struct {
		ProvisioningState string `json:"provisioningState"`
	} `json:"properties"`

	ready time.Time
}

// current returns r with its present state filled in.
func (r resource) current() resource {
	r.Properties.ProvisioningState = "Succeeded"
	if time.Now().Before(r.ready) {
		r.Properties.ProvisioningState = "Creating"
	}
	return r
}

// Resources returns the IDs of the resources that exist or are being created,
// in order.
func (a *ARM) Resources() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var ids []string
	for _, key := range slices.Sorted(maps.Keys(a.resources)) {
		ids = append(ids, a.resources[key].ID)
	}
	return ids
}

// StartOperation begins an operation with no request, and returns the path at
// which to poll it.
func (a *ARM) StartOperation() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.operations = append(a.operations, time.Now().Add(a.operationTime))
	return operationsPath + strconv.Itoa(len(a.operations))
}

func (a *ARM) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /subscriptions", listSubscriptions)
	mux.HandleFunc("GET "+operationsPath+"{number}", a.getOperation)
	mux.HandleFunc("PUT /subscriptions/{subscription}/{rest...}", a.put)
	mux.HandleFunc("GET /subscriptions/{subscription}/{rest...}", a.get)
	mux.HandleFunc("DELETE /subscriptions/{subscription}/{rest...}", a.delete)
	return mux
}

func listSubscriptions(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, map[string][]map[string]string{"value": {{
		"id": "/subscriptions/" + SubscriptionID, "subscriptionId": SubscriptionID,
		"tenantId": TenantID, "displayName": "Fake cloud", "state": "Enabled",
	}}})
}

func (a *ARM) put(w http.ResponseWriter, req *http.Request) {
	var r resource
	if err := json.NewDecoder(http.MaxBytesReader(w, req.Body, 4<<20)).Decode(&r); err != nil {
		writeError(w, http.StatusBadRequest, "InvalidRequestContent", "The request content was invalid and could not be deserialized.")
		return
	}
	r.ID, r.Name = req.URL.Path, path.Base(req.URL.Path)
	key := strings.ToLower(r.ID)
	if strings.Contains(key, "/providers/") {
		r.ready = time.Now().Add(a.operationTime)
		w.Header().Set("Azure-AsyncOperation", origin(req)+a.StartOperation())
		a.askForPause(w)
	}
	a.mu.Lock()
	a.resources[key] = r
	a.mu.Unlock()
	writeJSON(w, http.StatusCreated, r.current())
}

func (a *ARM) get(w http.ResponseWriter, req *http.Request) {
	a.mu.Lock()
	r, found := a.resources[strings.ToLower(req.URL.Path)]
	a.mu.Unlock()
	if !found {
		notFound(w, req)
		return
	}
	writeJSON(w, http.StatusOK, r.current())
}

func (a *ARM) delete(w http.ResponseWriter, req *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.resources, strings.ToLower(req.URL.Path))
	w.WriteHeader(http.StatusOK)
}

func (a *ARM) getOperation(w http.ResponseWriter, req *http.Request) {
	a.mu.Lock()
	operations := a.operations // only ever appended to
	a.mu.Unlock()
	number, err := strconv.Atoi(req.PathValue("number"))
	if err != nil || number < 1 || number > len(operations) {
		notFound(w, req)
		return
	}
	status := "Succeeded"
	if time.Now().Before(operations[number-1]) {
		status = "InProgress"
		a.askForPause(w)
	}
	writeJSON(w, http.StatusOK, map[string]string{"id": req.URL.Path, "status": status})
}

func (a *ARM) askForPause(w http.ResponseWriter) {
	if a.pollInterval%time.Second == 0 {
		w.Header().Set("Retry-After", strconv.Itoa(seconds(a.pollInterval)))
	} else {
		w.Header().Set("Retry-After-Ms", strconv.FormatInt(a.pollInterval.Milliseconds(), 10))
	}
}

func notFound(w http.ResponseWriter, req *http.Request) {
	writeError(w, http.StatusNotFound, "ResourceNotFound", fmt.Sprintf("The Resource '%s' was not found.", req.URL.Path))
}
