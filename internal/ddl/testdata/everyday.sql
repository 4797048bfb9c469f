-- Statements in the style of common frameworks and tools. They were written for this test, not captured.

-- Rails
CREATE TABLE `users` (`id` bigint NOT NULL AUTO_INCREMENT PRIMARY KEY, `email` varchar(255) DEFAULT '' NOT NULL, `admin` tinyint(1) DEFAULT FALSE, `created_at` datetime(6) NOT NULL, `updated_at` datetime(6) NOT NULL, UNIQUE INDEX `index_users_on_email` (`email`)) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO users VALUES (1, 'a@example.com', 1, '2024-01-02 03:04:05.678', NOW()), (2, 'é@example.com', NULL, NOW(), NOW());
ALTER TABLE `users` ADD `name` varchar(255);
ALTER TABLE `users` ADD `balance` decimal(10,2) DEFAULT 0.0 NOT NULL AFTER `email`;
ALTER TABLE `users` CHANGE `name` `name` text DEFAULT NULL COMMENT 'full name';
ALTER TABLE `users` ALTER COLUMN `admin` SET DEFAULT TRUE;
[new] ALTER TABLE `users` RENAME COLUMN `name` TO `full_name`;
CREATE INDEX `index_users_on_created_at` USING btree ON `users` (`created_at` DESC) ALGORITHM = INPLACE;
ALTER TABLE `users` RENAME INDEX `index_users_on_created_at` TO `by_creation`;
ALTER TABLE `users` ADD `settings` json, ADD `seen_at` datetime(6) DEFAULT CURRENT_TIMESTAMP(6), ADD INDEX `by_seen` (`seen_at`) /*application='Shop'*/;
ALTER TABLE `users` COMMENT 'people';
DROP INDEX `by_creation` ON `users`;

-- Django
CREATE TABLE `blog_post` (`id` integer AUTO_INCREMENT NOT NULL PRIMARY KEY, `title` varchar(200) NOT NULL UNIQUE, `body` longtext NOT NULL, `live` bool NOT NULL, `score` double precision NULL, `views` integer UNSIGNED NOT NULL CHECK (`views` >= 0), `price` numeric(8, 2) NULL, `author_id` bigint NOT NULL);
INSERT INTO blog_post VALUES (1, 'Hi ', 'text', 1, 0.1, 7, 1.5, 1);
ALTER TABLE `blog_post` ADD CONSTRAINT `blog_post_author_id_fk_users_id` FOREIGN KEY (`author_id`) REFERENCES `users` (`id`);
ALTER TABLE `blog_post` ADD COLUMN `pinned` bool DEFAULT b'0' NOT NULL;
ALTER TABLE `blog_post` ALTER COLUMN `pinned` DROP DEFAULT;
[new] ALTER TABLE `blog_post` ADD COLUMN `summary` longtext DEFAULT (_utf8mb4'') NOT NULL;
ALTER TABLE `blog_post` ADD COLUMN `editor_id` bigint NULL , ADD CONSTRAINT `editor_fk` FOREIGN KEY (`editor_id`) REFERENCES `users`(`id`);
ALTER TABLE `blog_post` MODIFY `id` bigint AUTO_INCREMENT NOT NULL;
ALTER TABLE `blog_post` MODIFY `title` varchar(250) NOT NULL;
ALTER TABLE `blog_post` ADD CONSTRAINT `blog_post_title_author_uniq` UNIQUE (`title`, `author_id`);
[new] ALTER TABLE `blog_post` ADD CONSTRAINT `price_positive` CHECK (`price` > 0);
[8+] ALTER TABLE `blog_post` DROP CHECK `price_positive`;
[mariadb] ALTER TABLE `blog_post` DROP CONSTRAINT IF EXISTS `price_positive`;
[8+] CREATE INDEX `lower_title` ON `blog_post` ((LOWER(`title`)));
ALTER TABLE `blog_post` DROP FOREIGN KEY `editor_fk`;
ALTER TABLE `blog_post` DROP COLUMN `editor_id`;
RENAME TABLE `blog_post` TO `blog_article`;
DROP TABLE `blog_article` CASCADE;
DROP TABLE IF EXISTS `users`;

-- Laravel and Doctrine
create table `jobs` (`id` bigint unsigned not null auto_increment primary key, `uuid` char(36) not null, `state` enum('new', 'done') not null default 'new', `payload` longtext not null, `failed_at` timestamp not null default CURRENT_TIMESTAMP, `created_at` timestamp null) default character set utf8mb4 collate 'utf8mb4_unicode_ci';
INSERT INTO jobs (uuid, state, payload) VALUES ('u', 'done', 'p');
alter table `jobs` add unique `jobs_uuid_unique`(`uuid`);
alter table `jobs` add `deleted_at` timestamp null after `created_at`, add `rate` double(8, 2) not null default '0' first;
alter table `jobs` modify `state` enum('new', 'done', 'failed') character set utf8mb4 collate 'utf8mb4_bin' not null;
alter table `jobs` add fulltext `jobs_payload_fulltext`(`payload`);
alter table `jobs` add `short` varchar(8) as (left(uuid, 8));
alter table `jobs` drop `deleted_at`, drop `rate`;
alter table `jobs` drop index `jobs_uuid_unique`;
ALTER TABLE jobs CHANGE payload payload LONGTEXT CHARACTER SET utf8mb4 DEFAULT NULL COLLATE `utf8mb4_unicode_ci` COMMENT '(DC2Type:array)';
truncate table `jobs`;
drop table if exists `jobs`;
CREATE TABLE product (id INT AUTO_INCREMENT NOT NULL, name VARCHAR(255) NOT NULL, INDEX IDX_D34A04AD (name), PRIMARY KEY(id)) DEFAULT CHARACTER SET utf8 COLLATE `utf8_unicode_ci` ENGINE = InnoDB;
DROP TABLE product;

-- Prisma, TypeORM, Sequelize and Knex
CREATE TABLE `Order` (
    `id` VARCHAR(191) NOT NULL,
    `total` DECIMAL(65, 30) NOT NULL,
    `paid` BOOLEAN NOT NULL DEFAULT false,
    `createdAt` DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3),

    UNIQUE INDEX `Order_total_key`(`total`),
    PRIMARY KEY (`id`)
) DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci;
ALTER TABLE `Order` DROP PRIMARY KEY,
    ADD COLUMN     `shop` INTEGER NOT NULL,
    MODIFY `id` VARCHAR(36) NOT NULL,
    ADD PRIMARY KEY (`shop`, `id`);
ALTER TABLE `Order` ADD `updatedAt` datetime(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6);
CREATE TABLE IF NOT EXISTS `SequelizeMeta` (`name` VARCHAR(255) NOT NULL UNIQUE , `ref` CHAR(36) BINARY, PRIMARY KEY (`name`)) ENGINE=InnoDB DEFAULT CHARSET=utf8 COLLATE utf8_unicode_ci;
CREATE TABLE IF NOT EXISTS `SequelizeMeta` (`name` VARCHAR(255) NOT NULL UNIQUE , PRIMARY KEY (`name`));
alter table `SequelizeMeta` add `returning` int unsigned null default '0', add `rank` float(8, 2);
DROP TABLE `Order`, `SequelizeMeta`;

-- Hibernate, Liquibase, Flyway, Alembic and Entity Framework
create table account (id bigint not null, active bit, token binary(16), amount float(53), ratio float(23), status varchar(20), value integer, primary key (id)) engine=InnoDB;
alter table account add column kind tinyint check (kind between 0 and 2);
alter table account modify column status varchar(40) not null;
ALTER TABLE account ADD dateexecuted datetime DEFAULT NOW() NULL, ADD contexts VARCHAR(255) NULL;
ALTER TABLE account MODIFY token VARBINARY(32) NULL;
ALTER TABLE account ADD COLUMN `Notes` longtext CHARACTER SET utf8mb4 NULL;
ALTER TABLE account ADD `Guid` char(36) COLLATE ascii_general_ci NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000';
ALTER TABLE `account` CHARACTER SET=utf8mb4;
ALTER TABLE account RENAME TO accounts;
DROP TABLE accounts;

-- mysqldump, WordPress and administrators
CREATE TABLE `wp_posts` (
  `ID` bigint(20) unsigned NOT NULL AUTO_INCREMENT,
  `post_date` datetime NOT NULL DEFAULT '0000-00-00 00:00:00',
  `post_title` text COLLATE utf8_unicode_ci NOT NULL,
  `post_name` varchar(200) COLLATE utf8_unicode_ci NOT NULL DEFAULT '',
  `menu_order` int(11) NOT NULL DEFAULT '-1',
  PRIMARY KEY (`ID`),
  KEY `post_name` (`post_name`(191)) USING BTREE
) ENGINE=MyISAM AUTO_INCREMENT=42 DEFAULT CHARSET=utf8 COLLATE=utf8_unicode_ci ROW_FORMAT=DYNAMIC COMMENT='posts; all';
/*!40000 ALTER TABLE `wp_posts` DISABLE KEYS */;
INSERT INTO wp_posts (post_title) VALUES ('Grüße');
/*!40000 ALTER TABLE `wp_posts` ENABLE KEYS */;
ALTER TABLE wp_posts ENGINE=InnoDB;
ALTER TABLE wp_posts CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_520_ci;
ALTER TABLE wp_posts ADD COLUMN place POINT, ALGORITHM=INPLACE, LOCK=NONE;
[new] ALTER TABLE wp_posts ADD COLUMN hidden INT INVISIBLE, ALGORITHM=INSTANT;
[8+] ALTER TABLE wp_posts ALTER INDEX post_name INVISIBLE;
[8+] ALTER TABLE wp_posts ADD token BINARY(16) DEFAULT NULL, ADD area POLYGON /*!80003 SRID 4326 */;
ALTER TABLE wp_posts AUTO_INCREMENT = 1000;
OPTIMIZE TABLE wp_posts;
ANALYZE TABLE wp_posts;
CREATE VIEW titles AS SELECT post_title FROM wp_posts;
DROP VIEW titles;
CREATE TABLE _wp_posts_new LIKE wp_posts;
CREATE TRIGGER pt_osc_del AFTER DELETE ON wp_posts FOR EACH ROW DELETE IGNORE FROM _wp_posts_new WHERE _wp_posts_new.ID <=> OLD.ID;
RENAME TABLE wp_posts TO _wp_posts_old, _wp_posts_new TO wp_posts;
DROP TABLE _wp_posts_old, wp_posts;
CREATE TABLE events (id INT NOT NULL, day DATE NOT NULL, PRIMARY KEY (id, day))
/*!50100 PARTITION BY RANGE (year(day))
(PARTITION p0 VALUES LESS THAN (2020) ENGINE = InnoDB,
 PARTITION p1 VALUES LESS THAN (2021) ENGINE = InnoDB) */;
INSERT INTO events VALUES (1, '2019-01-01'), (2, '2020-01-01');
ALTER TABLE events ADD PARTITION (PARTITION p2 VALUES LESS THAN MAXVALUE);
ALTER TABLE events REORGANIZE PARTITION p2 INTO (PARTITION p2 VALUES LESS THAN (2022), PARTITION p3 VALUES LESS THAN MAXVALUE);
ALTER TABLE events DROP PARTITION p0;
ALTER TABLE events TRUNCATE PARTITION p1, p2;
ALTER TABLE events REMOVE PARTITIONING;

-- MariaDB's own forms
[mariadb] CREATE OR REPLACE TABLE events (id UUID NOT NULL DEFAULT uuid() PRIMARY KEY, ip INET6, doc JSON, at timestamp NOT NULL DEFAULT current_timestamp() ON UPDATE current_timestamp()) `PAGE_COMPRESSED`='OFF';
[mariadb] ALTER TABLE events ADD COLUMN IF NOT EXISTS ip INET6, ADD COLUMN IF NOT EXISTS n INT, ADD INDEX IF NOT EXISTS by_n (n);
[mariadb] ALTER ONLINE TABLE IF EXISTS events WAIT 5 DROP COLUMN IF EXISTS gone, DROP INDEX IF EXISTS by_n;
[mariadb] SET STATEMENT max_statement_time=60, lock_wait_timeout=5 FOR ALTER TABLE events NOWAIT MODIFY IF EXISTS n BIGINT, ALGORITHM=COPY;
[mariadb] ALTER TABLE events ADD `extra` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_bin DEFAULT NULL CHECK (json_valid(`extra`));
[mariadb] ALTER TABLE events ADD twice BIGINT AS (n * 2) PERSISTENT, ADD body TEXT /*M!100301 COMPRESSED*/;
[mariadb] CREATE OR REPLACE INDEX by_n ON events (n);
[mariadb] DROP INDEX IF EXISTS by_n ON events;
