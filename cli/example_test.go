package cli_test

import (
	"net/http"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
)

func ExampleAzure() {
	source := cli.Azure(cli.AzureOptions{Scope: "https://vault.azure.net/.default"})
	renewer := tokensource.New(source)
	client := &http.Client{Transport: &tokensource.Transport{Renewer: renewer}}
	defer client.CloseIdleConnections()
}

func ExampleAzureAccount() {
	var account cli.AzureAccount
	manager := tokensource.New(account.Source(cli.AzureOptions{}))
	vault := tokensource.New(account.Source(cli.AzureOptions{Scope: "https://vault.azure.net/.default"}))
	defer manager.Close()
	defer vault.Close()
}

func ExampleGCloud() {
	renewer := tokensource.New(cli.GCloud(cli.GCloudOptions{Account: "user@example.com"}))
	defer renewer.Close()
}
