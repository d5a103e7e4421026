package aadsts

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNoNumberIsInTwoRows(t *testing.T) {
	seen := map[int]bool{}
	for _, r := range table {
		for _, number := range r.numbers {
			assert.False(t, seen[number], number)
			seen[number] = true
		}
	}
}
