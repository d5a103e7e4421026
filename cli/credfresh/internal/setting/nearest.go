package setting

import (
	"slices"
	"strings"
)

// Nearest returns the known word that is spelt most like typed. known must not be empty.
func Nearest(typed string, known []string) string {
	typed = strings.ToLower(typed[:min(len(typed), 64)])
	cost := func(word string) int {
		word = strings.ToLower(word)
		distance := editDistance(typed, word)
		if len(typed) > 2 && (strings.Contains(typed, word) || strings.Contains(word, typed)) {
			return min(2*distance, 3) // role_arn means role, unless another is one slip away
		}
		return 2 * distance
	}
	return slices.MinFunc(known, func(a, b string) int { return cost(a) - cost(b) })
}

// editDistance is Levenshtein's.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal, row[j+1] = row[j+1], min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
