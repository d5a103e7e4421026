package databases_test

import (
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"log"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/go-sql-driver/mysql"
	"github.com/hashicorp/vault/api"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/redis/go-redis/v9"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/pgxauth"
	"github.com/credfresh/credfresh/tokensource/redisauth"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
	"github.com/credfresh/credfresh/tokensource/vault"
)

// These are the recipes of docs/connections.md. They need a cloud, so they are
// compiled and not run.

func Example_rds() {
	var rdsTLS *tls.Config // with the certificates of RDS's authority

	const addr = "orders.abc123.eu-west-1.rds.amazonaws.com:3306"
	keys := tokensource.New(aws.Default())
	tokens := tokensource.New(aws.RDSToken(keys, addr, "eu-west-1", "app"))

	db := sql.OpenDB(sqlauth.Connector(tokens, func(token string) (driver.Connector, error) {
		cfg := mysql.NewConfig()
		cfg.Net, cfg.Addr, cfg.DBName = "tcp", addr, "orders"
		cfg.User, cfg.Passwd = "app", token
		cfg.TLS, cfg.AllowCleartextPasswords = rdsTLS, true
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

func Example_redisWithEntra() {
	const objectID = "11111111-2222-3333-4444-555555555555"
	cred, err := azure.NewCredential(azure.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer cred.Close()

	tokens := cred.Renewer(policy.TokenRequestOptions{Scopes: []string{"https://redis.azure.com/.default"}})
	provider := redisauth.NewProvider(tokens, func(token string) (user, password string) { return objectID, token })
	client := redis.NewClient(&redis.Options{
		Addr:                         "orders.redis.cache.windows.net:6380",
		TLSConfig:                    &tls.Config{},
		StreamingCredentialsProvider: provider,
	})
	client.AddHook(provider)
	defer client.Close()
}

func Example_vault() {
	var (
		client  *api.Client
		appRole api.AuthMethod
		base    *pgx.ConnConfig
	)

	cred := vault.NewCredential(client, appRole)
	type user struct{ Username, Password string }
	users := tokensource.New(vault.Secret[user](cred, "database/creds/app"))

	db := sql.OpenDB(sqlauth.Connector(users, func(u user) (driver.Connector, error) {
		cfg := base.Copy()
		cfg.User, cfg.Password = u.Username, u.Password
		return stdlib.GetConnector(*cfg), nil
	}))
	defer db.Close()
}
