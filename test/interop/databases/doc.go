// Package databases tests sqlauth and pgxauth against real servers, beside the
// hooks that the drivers offer.
package databases
