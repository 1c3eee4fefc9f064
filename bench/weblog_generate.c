/*
 * Writes page views as CSV, for the table in queries/weblog_table.sql. Usage: generate ROWS
 *
 * Views come in sessions of one user on one site, roughly in order of time, over 30 days. Users,
 * sites, pages, phrases and words are drawn from power laws. What belongs to one of them (a user's
 * browser, a page's title) comes from a generator seeded by its number, so nothing is stored.
 */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define DAYS 30
#define DAY_SECONDS 86400
#define SITES 3000
#define WORDS 30000
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PICK(random, array) (array)[skewed(random, COUNT(array)) - 1]

typedef struct Random
{
	uint64_t state;
} Random;

typedef enum Source
{
	SOURCE_DIRECT,
	SOURCE_SEARCH,
	SOURCE_LINK,
	SOURCE_ADVERT,
	SOURCE_INTERNAL
} Source;

typedef struct View
{
	uint64_t second;
	uint64_t user;
	uint64_t session;
	uint64_t site;
	uint64_t page;
	uint64_t previous_page;
	Source source;
	bool is_bounce;
} View;

static const char *const syllables[] = {"ka", "ri",  "mo",  "ten", "su", "la",  "ver", "no",
                                        "ru", "pe",  "dan", "shi", "to", "bel", "a",   "gor",
                                        "mi", "fa",  "ul",  "zen", "co", "wes", "di",  "on",
                                        "ha", "lin", "ex",  "ba",  "jo", "st",  "é",   "qui"};
static const char *const countries[] = {"US", "IN", "DE", "BR", "GB", "FR", "JP", "ID", "MX", "CA",
                                        "ES", "IT", "PL", "TR", "NL", "KR", "SE", "NG", "AU", "AR"};
static const char *const languages[] = {"en", "es", "de", "pt", "fr", "ja", "hi", "id", "it", "pl"};
static const char *const browsers[] = {"Chrome", "Safari", "Firefox", "Edge", "Opera", "Other"};
static const char *const mobile_systems[] = {"Android", "iOS"};
static const char *const desktop_systems[] = {"Windows", "macOS", "Linux", "ChromeOS"};
static const char *const mobile_screens[] = {"390,844", "360,800", "412,915", "820,1180"};
static const char *const desktop_screens[] = {"1920,1080", "1366,768", "1440,900", "2560,1440"};
static const char *const sections[] = {"news", "shop", "forum", "video", "archive", "help", "blog"};
static const char *const error_statuses[] = {"304", "404", "301", "500", "403", "503"};

static uint64_t row_count;

/* SplitMix64. */
static uint64_t
next(Random *random)
{
	uint64_t bits = random->state += 0x9e3779b97f4a7c15;

	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
	return bits ^ (bits >> 31);
}

static Random
seeded(char kind, uint64_t number)
{
	Random random = {number * 256 + kind};

	return (Random){next(&random)};
}

static double
fraction(Random *random)
{
	return (double) (next(random) >> 11) * 0x1p-53;
}

static bool
chance(Random *random, double probability)
{
	return fraction(random) < probability;
}

/* A number from 1 to `count`, where n is about as likely as 1 / n. */
static uint64_t
skewed(Random *random, uint64_t count)
{
	return (uint64_t) pow((double) count + 1, fraction(random));
}

static void
put_text(const char *text)
{
	while (*text != '\0')
		putchar_unlocked(*text++);
}

static void
put_digits(uint64_t number, int width)
{
	if (number >= 10 || width > 1)
		put_digits(number / 10, width - 1);
	putchar_unlocked('0' + number % 10);
}

static void
number_field(uint64_t number)
{
	put_text(",");
	put_digits(number, 1);
}

static void
text_field(const char *text)
{
	put_text(",");
	put_text(text);
}

static void
boolean_field(bool value)
{
	text_field(value ? "true" : "false");
}

static void
put_words(Random *random, uint64_t count, const char *separator)
{
	for (uint64_t i = 0; i < count; i++)
	{
		Random word = seeded('w', skewed(random, WORDS));

		put_text(i > 0 ? separator : "");
		for (uint64_t length = 2 + next(&word) % 3; length > 0; length--)
			put_text(syllables[next(&word) % COUNT(syllables)]);
	}
}

static void
put_site_name(uint64_t site)
{
	Random random = seeded('s', site);

	put_words(&random, 2, "-");
}

static Random
page_random(uint64_t site, uint64_t page)
{
	return seeded('p', page * SITES + site);
}

static void
put_url(uint64_t site, uint64_t page)
{
	Random random = page_random(site, page);

	put_text("https://");
	put_site_name(site);
	put_text(".example/");
	put_text(PICK(&random, sections));
	put_text("/");
	put_words(&random, 1 + page % 5, "-");
	put_text(chance(&random, 0.3) ? "?ref=list&id=" : "/");
	put_digits(page, 1);
}

static void
put_date(uint64_t second)
{
	put_text(",2024-03-");
	put_digits(1 + second / DAY_SECONDS, 2);
}

static void
put_time_fields(uint64_t second)
{
	put_date(second);
	put_text(" ");
	put_digits(second / 3600 % 24, 2);
	put_text(":");
	put_digits(second / 60 % 60, 2);
	put_text(":");
	put_digits(second % 60, 2);
	put_date(second);
}

static void
put_user_fields(const View *view)
{
	Random random = seeded('u', view->user);
	bool is_mobile = chance(&random, 0.4);
	uint64_t region = skewed(&random, 5000);

	number_field(next(&random) >> 1);
	number_field(view->session);
	number_field(next(&random) >> 33);
	number_field(region);
	text_field(countries[region % COUNT(countries)]);
	text_field(PICK(&random, languages));
	text_field(PICK(&random, browsers));
	number_field(125 - skewed(&random, 40));
	text_field(is_mobile ? PICK(&random, mobile_systems) : PICK(&random, desktop_systems));
	boolean_field(is_mobile);
	text_field(is_mobile ? "Model " : "\"\"");
	if (is_mobile)
		put_digits(skewed(&random, 300), 3);
	text_field(is_mobile ? PICK(&random, mobile_screens) : PICK(&random, desktop_screens));
	put_text(",");
	if (chance(&random, 0.6))
		put_digits(16 + next(&random) % 60, 1);
}

static void
put_page_fields(const View *view)
{
	Random random = page_random(view->site, view->page);

	number_field(view->site);
	put_text(",");
	put_url(view->site, view->page);
	number_field(next(&random) >> 1);
	put_text(",");
	put_words(&random, 2 + view->page % 7, " ");
	put_text(" | ");
	put_site_name(view->site);
}

static uint64_t
draw_page(Random *random)
{
	return skewed(random, 1 + row_count / 2000);
}

static void
put_source_fields(Random *random, const View *view)
{
	bool searched = view->source == SOURCE_SEARCH;
	Random phrase = seeded('q', skewed(random, row_count * 10));

	number_field(view->source);
	put_text(",\"");
	if (view->source == SOURCE_INTERNAL)
		put_url(view->site, view->previous_page);
	else if (view->source == SOURCE_LINK)
	{
		uint64_t site = skewed(random, SITES);

		put_url(site, draw_page(random));
	}
	put_text("\"");
	number_field(searched ? skewed(random, 30) : 0);
	put_text(",\"");
	put_words(&phrase, searched ? 1 + next(&phrase) % 4 : 0, " ");
	put_text("\"");
	number_field(view->source == SOURCE_ADVERT ? skewed(random, 60) : 0);
}

static void
put_view(Random *random, const View *view)
{
	put_digits(next(random) >> 1, 1);
	put_time_fields(view->second);
	put_user_fields(view);
	put_page_fields(view);
	put_source_fields(random, view);
	boolean_field(chance(random, 0.08));
	boolean_field(view->is_bounce);
	text_field(chance(random, 0.9) ? "200" : PICK(random, error_statuses));
	number_field(500 + skewed(random, 3000000));
	number_field((uint64_t) (80 / pow(1 - fraction(random), 0.6)));
	text_field("0.");
	put_digits(next(random) % 1000, 3);
	put_text(",");
	if (chance(random, 0.02))
	{
		put_digits(skewed(random, 2000), 1);
		put_text(".");
		put_digits(next(random) % 100, 2);
	}
	put_text("\n");
}

/* Returns how many views it wrote. */
static uint64_t
put_session(Random *random, uint64_t first_row)
{
	static const Source sources[] = {SOURCE_SEARCH, SOURCE_DIRECT, SOURCE_LINK, SOURCE_ADVERT};
	uint64_t length = skewed(random, 8);
	View view = {.second = first_row * (DAYS * DAY_SECONDS - 3600) / row_count};

	if (length > row_count - first_row)
		length = row_count - first_row;
	view.is_bounce = length == 1;
	view.user =
		chance(random, 0.3) ? skewed(random, row_count) : next(random) % (1 + row_count / 3);
	view.site = skewed(random, SITES);
	view.source = PICK(random, sources);

	/* One session has a round number, so that a query can name it at any scale. */
	view.session = first_row == 0 ? UINT64_C(1) << 62 : next(random) >> 1;
	for (uint64_t i = 0; i < length; i++)
	{
		view.page = draw_page(random);
		put_view(random, &view);
		view.previous_page = view.page;
		view.source = SOURCE_INTERNAL;
		view.second += skewed(random, 300);
	}
	return length;
}

int
main(int argc, char **argv)
{
	Random random = {1};

	row_count = argc == 2 ? strtoull(argv[1], NULL, 10) : 0;
	if (row_count == 0)
	{
		fputs("usage: generate ROWS\n", stderr);
		return EXIT_FAILURE;
	}
	for (uint64_t row = 0; row < row_count;)
		row += put_session(&random, row);
	return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
