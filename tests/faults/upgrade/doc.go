// Package upgrade checks the fault suite's promises while servers of the last release are replaced one by one.
//
// It is apart from the other fault tests because it may have to download that release's modules, and they run without a
// network.
package upgrade
