package databases_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"log"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/pgxauth"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
)

// These are the recipes of docs/connections.md. They need a cloud, so they are
// compiled and not run.

func Example_rds() {
	const addr = "orders.abc123.eu-west-1.rds.amazonaws.com:3306"
	keys := tokensource.New(aws.Default())
	tokens := tokensource.New(aws.RDSToken(keys, addr, "eu-west-1", "app"))

	db := sql.OpenDB(sqlauth.Connector(tokens, func(token string) (driver.Connector, error) {
		cfg := mysql.NewConfig()
		cfg.Net, cfg.Addr, cfg.DBName = "tcp", addr, "orders"
		cfg.User, cfg.Passwd = "app", token
		cfg.TLSConfig, cfg.AllowCleartextPasswords = "true", true
		return mysql.NewConnector(cfg)
	}))
	defer db.Close()
}

func Example_azureDatabase() {
	ctx := context.Background()
	cred, err := azure.NewCredential(azure.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer cred.Close()

	tokens := cred.Renewer(policy.TokenRequestOptions{
		Scopes: []string{"https://ossrdbms-aad.database.windows.net/.default"},
	})
	cfg, err := pgxpool.ParseConfig("host=orders.postgres.database.azure.com dbname=orders user=app sslmode=verify-full")
	if err != nil {
		log.Panic(err)
	}
	pool, err := pgxauth.NewPool(ctx, cfg, tokens, pgxauth.Password)
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()
}
