package realtime

import (
	"errors"
	"time"

	"github.com/credfresh/credfresh/test/bench/library"
)

const (
	raceLength   = 8 * time.Second
	spreadRounds = 3
	fleetRounds  = 5

	// FleetSpread is the time over which a fleet's renewals fall due, when they are spread.
	FleetSpread = 4 * time.Second
)

// FleetSizes are the numbers of Renewers that are compared.
var FleetSizes = [2]int{10_000, 100_000}

// Results holds every real-time measurement.
type Results struct {
	Serial, Parallel                     Cached
	Transport, AWS, Azure, AzureNoPolicy Duel
	AzureOverEmptyPolicy, GRPC, Signing  Duel
	Spread, Burst                        [2]Fleet
	BareTimers                           [2]time.Duration
	Group, OAuth2Map                     [3]TenantCost
}

// Run measures everything, one thing at a time.
func Run() (r Results, _ error) {
	var errs [11]error
	r.Serial, r.Parallel, errs[0] = CachedToken(raceLength)
	r.Transport, errs[1] = Transport(raceLength)
	r.AWS, errs[2] = SDKCall(raceLength, library.CredfreshAWS, library.AWSLifecycle)
	r.Azure, errs[3] = SDKCall(raceLength, library.CredfreshAzure, library.Azure)
	r.AzureNoPolicy, errs[4] = SDKCall(raceLength, library.CredfreshAzureNoPolicy, library.Azure)
	r.AzureOverEmptyPolicy, errs[5] = SDKCall(raceLength, library.CredfreshAzure, library.AzureEmptyPolicy)
	r.GRPC, errs[6] = UnaryCall(raceLength)
	r.Signing, errs[10] = SigningTransport(raceLength)
	// The fleets come last, since they leave the collector more to scan for good.
	r.Spread, errs[7] = Fleets(spreadRounds, FleetSizes, FleetSpread)
	r.Burst, errs[8] = Fleets(fleetRounds, FleetSizes, 0)
	r.BareTimers = BareTimers(fleetRounds, FleetSizes)
	r.Group, r.OAuth2Map, errs[9] = TenantCosts(fleetRounds)
	return r, errors.Join(errs[:]...)
}
