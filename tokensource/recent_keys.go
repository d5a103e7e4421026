package tokensource

// fewestRecentKeys is how many keys a recentKeys remembers, however small its Group.
const fewestRecentKeys = 10_000

// recentKeys holds the track records of the members that a Group dropped last.
// The zero value is empty.
type recentKeys[K comparable] struct {
	newer, older map[K]trackRecord
	mostMembers  int
}

// add remembers a key that has left a Group of so many members. Each of the two
// maps can hold all that the Group has ever had at once, so a quiet night loses
// none, while keys that come and go cost nothing in the end.
func (s *recentKeys[K]) add(key K, record trackRecord, members int) {
	s.mostMembers = max(s.mostMembers, members)
	if s.newer == nil || len(s.newer) >= max(fewestRecentKeys, s.mostMembers) {
		s.newer, s.older = map[K]trackRecord{}, s.newer
	}
	s.newer[key] = record
}

// take forgets key, and returns what was known of it.
func (s *recentKeys[K]) take(key K) trackRecord {
	record, found := s.newer[key]
	if !found {
		record = s.older[key]
	}
	delete(s.newer, key)
	delete(s.older, key)
	return record
}
