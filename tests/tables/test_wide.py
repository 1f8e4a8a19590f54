"""A column a question, a column a forecaster, and a file a forecaster."""

import pytest

from tests.tables.test_formats import workbook

CROWDS = {"Rain?": {"ana": 0.8, "bo": 0.4}, "Frost?": {"ana": 0.25}}
FORMS = {
    "Google Forms": "Timestamp,Email Address,What is your name?,Rain?,Frost?,Any comments?\n"
    "3/14/2026 9:00:00,a@example.org,ana,10,25,\n3/14/2026 9:30:00,b@example.org,bo,40,,hi\n"
    "3/15/2026 9:00:00,a@example.org,ana,80,,second thoughts\n",
    "with addresses as usernames": "Username,Which name should we show?,Rain?,Frost?\n"
    "a@example.org,ana,80,25\nb@example.org,bo,40,\n",
    "Microsoft Forms": "ID,Start time,Completion time,Email,Name,Nickname,Rain?,Frost?\n"
    "1,3/14/26 9:00:00,3/14/26 9:01:00,anonymous,,ana,80,25\n"
    "2,3/14/26 9:10:00,3/14/26 9:11:00,anonymous,,bo,40,\n",
    "with questions about the person": "Name,Age,How many contests have you entered?,Student?,"
    "Rain?,Frost?,Total score\nana,31,2,Yes,80%,25%,7\nbo,45,0,No,40%,,3\n",
    "with a title and averages": "Spring contest\n\nName,Rain?,Frost?\nana,.8,.25\nbo,.4,-\n"
    "Average,.6,.25\n",
    "with an empty corner": ",Rain?,Frost?\nana,.8,.25\nbo,.4,\n",
    "turned": "question,ana,bo\nRain?,80,40\nFrost?,25,\n",
    "turned, with an empty corner": ",ana,bo\nRain?,.8,.4\nFrost?,.25,\n",
    "turned, with summaries": "week,question,ana,bo,Mean,brier_bo,Min,Max\n"
    "1,Rain?,.8,.4,.6,.3,.4,.8\n2,Frost?,.25,NA,.25,,.25,.25\n,Brier score,.1,.2,,,\n",
}


@pytest.mark.parametrize("name", FORMS)
def test_each_wide_table_gives_the_same_crowds(imported, name):
    result = imported(FORMS[name])
    assert result.chances() == CROWDS
    assert "could not use" not in result.err


def test_a_contest_with_no_names_has_a_forecaster_in_each_row(imported):
    result = imported(
        "Mode,Expert,@1.Willitrain,@2.Willitfreeze\nBlind,No,99,1\nBlind,Yes,50, \nMean,,74.5,1\n",
        "id,result\n@1.Willitrain,1\n",
    )
    assert result.chances() == {
        "@1.Willitrain": {"a row 2": 0.99, "a row 3": 0.5},
        "@2.Willitfreeze": {"a row 2": 0.01},
    }
    assert result.resolutions() == {"@1.Willitrain": "yes"}


def test_a_column_that_may_be_the_names_is_asked_about(imported):
    text = "Tipster,Rain?,Frost?\nana,80,25\nbo,40,\ncy,,\n"
    assert imported(text).failed("--column forecaster=Tipster", "--column ignore=Tipster")
    assert imported(text, flags="--column forecaster=Tipster").chances() == CROWDS


def test_numbers_that_may_not_be_forecasts_are_asked_about(imported):
    text = "name,Shoe size,Rain?,Frost?\nana,38,80,25\nbo,44,40,\n"
    assert imported(text).failed("'Shoe size'", "--column ignore=NAME")
    for flags in "--column 'ignore=shoe size'", "--column 'probability=*?'":
        assert imported(text, flags=flags).chances() == CROWDS
    assert imported("name,Rain?,Frost?\nana,4,2\nbo,5,1\n").failed("ratings", "--scale percent")
    assert imported("name,Rain?,Confidence\nana,No,90\n").failed("'Confidence' may be how sure")
    assert imported("name,Home,Draw,Away\nana,50,20,30\n").failed("--column question=NAME")
    assert imported("question,ana,bo,goals\nq,.8,.4,3\n").failed("'goals'")


def test_a_form_may_have_grids_picks_and_a_row_of_answers(imported):
    result = imported(
        "name,Who wins? [Home],Who wins? [Away],Chance of [rain],Chance of [hail],Will it snow?\n"
        "ana,70,30,50,10,Yes\nbo,20,80,oops,30,No\nResult,0,100,yes,,no\n"
    )
    assert result.chances() == {
        "Who wins?": {"ana": 0.7, "bo": 0.2},
        "Chance of [rain]": {"ana": 0.5},
        "Chance of [hail]": {"ana": 0.1, "bo": 0.3},
        "Will it snow?": {"ana": 1, "bo": 0},
    }
    assert result.resolutions() == {
        "Who wins?": "Away",
        "Chance of [rain]": "yes",
        "Will it snow?": "no",
    }
    assert "row 3: under 'Chance of [rain]', the probability 'oops'" in result.err


def test_columns_of_picks_are_named_with_a_pattern(imported):
    text = "name,Game 1,Game 2\nana,Owls,Bees\nbo,Cats,Ants\n"
    assert imported(text, flags="--column 'option=Game *'").chances() == {
        "Game 1": {"ana": 1, "bo": 0},
        "Game 2": {"ana": 1, "bo": 0},
    }


@pytest.mark.parametrize("truth", ["outcome", "answer", "result", "y_true", "target", "label"])
def test_what_happened_is_not_one_of_the_models(imported, truth):
    result = imported(f"id,model,market,Max,{truth}\n7,.7,.6,.9,1\n8,.2,.3,.1,0\n")
    assert result.chances()["8"] == {"model": 0.2, "market": 0.3, "Max": 0.1}
    assert result.resolutions() == {"7": "yes", "8": "no"}


def test_forecasters_columns_may_have_a_row_an_option_and_a_time(imported):
    result = imported(
        "date,match,outcome,ana,bo\n2026-03-01,cup,Home,.6,.1\n2026-03-01,cup,Away,.4,.9\n"
    )
    assert result.chances() == {"cup": {"ana": 0.6, "bo": 0.1}}
    assert set(result.field("ts")) == {"2026-03-01T00:00:00Z"}


@pytest.mark.parametrize("header", ["id,probability", "ID,Pred", "image_id,target", "id,label"])
def test_a_contests_submissions_are_named_by_their_files(hullwatch, saved, header):
    names = saved(
        {
            "runs/trees.csv": f"{header}\n1,.9\n2,.2\n",
            "runs/net.csv": f"{header}\n2,.4\n1,.5\n",
            "runs/solution.csv": f"{header},Usage\n1,1,Public\n2,0,Private\n",
        }
    )
    for result in hullwatch(f"import {names}"), hullwatch("import runs"):
        assert result.chances() == {
            "1": {"trees": 0.9, "net": 0.5},
            "2": {"trees": 0.2, "net": 0.4},
        }
        assert result.resolutions() == {"1": "yes", "2": "no"}


def test_submissions_of_one_name_are_named_by_their_folders(hullwatch, saved):
    saved({"all/ana/out.csv": "id,cat,dog\n1,.9,.1\n", "all/bo/out.csv": "id,cat,dog\n1,.3,.7\n"})
    assert hullwatch("import all").chances() == {"1": {"ana": 0.9, "bo": 0.3}}


def test_a_sheet_is_a_forecaster_too(hullwatch):
    head = ["question", "chance"]
    workbook(ana=[head, ["Rain?", 0.8], ["Frost?", 0.25]], bo=[head, ["Rain?", 0.4]]).save("a.xlsx")
    assert hullwatch("import a.xlsx").chances() == CROWDS


def test_a_file_is_not_the_forecaster_if_a_column_may_be(imported):
    text = "question,Tipster,p\nq,ana,.7\nq,bo,.2\n"
    assert imported(text).failed("--column forecaster=NAME", "--column forecaster=@file")
    unnamed = "question,name,date,p\nq,,2026-03-01,.7\nq,,2026-03-02,.2\n"
    assert imported(unnamed).failed("--column forecaster=NAME")
    assert imported(unnamed, flags="--column forecaster=@file").chances() == {"q": {"a": 0.2}}
    assert imported(text, text).failed("--column forecaster=NAME")
    assert imported("PassengerId,Survived\n1,1\n").failed("--column resolution=Survived")


def test_scores_and_facts_beside_forecasts_are_not_forecasts(hullwatch):
    workbook(
        Forecasts=[["question", "name", "p"], ["Q1", "ana", 0.8]],
        Scores=[["name", "Q1", "Q2"], ["ana", 0.04, 0.3]],
        Questions=[["question", "result", "base rate", "bonus"], ["Q1", "yes", 0.5, 3]],
    ).save("a.xlsx")
    result = hullwatch("import a.xlsx")
    assert (result.chances(), result.resolutions()) == ({"Q1": {"ana": 0.8}}, {"Q1": "yes"})
    assert "a.xlsx[Scores]: skipped" in result.err


def test_a_response_with_no_name_counts_but_an_untimed_row_does_not(imported):
    result = imported("Timestamp,Name,Rain?\n2026-03-01,ana,.8\n2026-03-02,,.4\n,,.6\n")
    assert result.chances() == {"Rain?": {"ana": 0.8, "a row 3": 0.4}}


def test_a_question_mostly_answered_in_words_keeps_its_numbers(imported):
    result = imported("name,Will it rain?\nana,likely\nbo,about 70\ncy,50\n")
    assert result.chances() == {"Will it rain?": {"cy": 0.5}}
    assert "could not use 2 rows" in result.err


def test_forecasters_columns_may_say_yes_and_no(imported):
    assert imported("question,ana,bo,result\nq,Yes,no,Yes\n").chances() == {
        "q": {"ana": 1, "bo": 0}
    }


def test_columns_that_may_or_may_not_be_forecasters_are_asked_about(imported):
    labels = "id,rude,spam\n1,.1,.2\n"
    assert imported(labels, labels).failed("would replace it", "--column probability=NAME")
    assert imported("id,ana,bo\nq,.7,.3\n").failed("two outcomes or two forecasters")
    assert imported("question,result,ana\nq,yes,.7\n").failed("'ana' may be forecasters")


@pytest.mark.parametrize(
    "text", ["id,name,prize,bonus\nq,Rain,50,20\n", "id,title,Live?\nq,Rain,yes\n"]
)
def test_a_table_of_questions_is_not_a_form(imported, text):
    result = imported("question,user,p\nq,ana,.7\n", text)
    assert (result.chances(), result.field("title", "question")) == ({"q": {"ana": 0.7}}, ["Rain"])


def test_a_column_that_a_flag_speaks_for_is_not_taken_for_the_question(imported):
    needs_one = "no column for the question"
    assert imported("id,p\nq,.7\n", flags="--column ignore=id").failed(needs_one)
    assert imported("name,Up?,Down?\nana,.7,.3\n", flags="--column 'outcome=*?'").failed(needs_one)
