"""The three layouts, the table of questions, and the rows that cannot be used."""

import csv
from pathlib import Path

import pytest

CUP = [
    {
        "type": "question",
        "question_id": "cup",
        "outcomes": ["Home", "Draw", "Away"],
        "ts": "2026-03-01T00:00:00Z",
    },
    {
        "type": "forecast",
        "question_id": "cup",
        "forecaster_id": "bo",
        "probabilities": {"Home": 0.1, "Draw": 0.2, "Away": 0.7},
        "ts": "2026-03-01T00:00:00Z",
    },
    {
        "type": "forecast",
        "question_id": "cup",
        "forecaster_id": "ana",
        "probabilities": {"Home": 0.5, "Draw": 0.25, "Away": 0.25},
        "ts": "2026-03-02T00:00:00Z",
    },
]
LONE = "question,forecaster,date,probability\nq,ana,2026-03-02 10:00,0.7\n"


@pytest.mark.parametrize(
    "text",
    [
        "question,user,date,Home,Draw,Away\ncup,ana,2026-03-02,.5,.25,.25\ncup,bo,2026-03-01,.1,.2,.7",
        "id,match,name,date,P(Home),p_Draw,prob Away,age\n"
        "1,cup,ana,2026-03-02,50,25,25,31\n2,cup,bo,2026-03-01,10%,20%,70%,45",
        "question,user,date,Home (%),Draw %,Away,Total\n"
        "cup,ana,2026-03-02,50,25,25,100\ncup,bo,2026-03-01,10,20,70,100",
        "question,user,date,outcome,p\ncup,ana,2026-03-02,Home,.5\ncup,bo,2026-03-01,Home,.1\n"
        "cup,ana,2026-03-02,Draw,.25\ncup,bo,2026-03-01,draw,.2\n"
        "cup,ana,2026-03-02,Away,.25\ncup,bo,2026-03-01,Away,.7",
        "question,user,date,options,probabilities\n"
        'cup,ana,2026-03-02,Home|Draw|Away,"[0.5, 0.25, 0.25]"\n'
        "cup,bo,2026-03-01,,\"{'Home': 0.1, 'Draw': 0.2, 'Away': 0.7}\"",
    ],
)
def test_every_layout_gives_the_same_log_in_time_order(imported, text):
    assert imported(text).events() == CUP


def test_a_lone_probability_means_yes_and_the_reading_is_told(imported):
    result = imported("Question,Name,Chance,Notes\nq,ana,0.7,hm\n")
    assert result.field("probabilities") == [{"yes": 0.7, "no": 0.3}]
    assert "forecaster = 'Name', probability = 'Chance'" in result.err
    assert "ignored: 'Notes'" in result.err
    assert "read 1 forecast by 1 forecaster on 1 question" in result.err


def test_a_pick_gets_all_the_probability(imported):
    result = imported("question,user,pick\nq,ana,No\nr,ana,red\nr,bo,blue\ns,bo,red\n")
    assert result.field("probabilities") == [{"no": 1}, {"red": 1}, {"blue": 1}]
    assert result.field("outcomes", "question") == [["yes", "no"], ["red", "blue"]]
    assert "row 5: 's' has fewer than two" in result.err


def test_questions_may_use_different_outcome_columns(imported):
    result = imported("question,user,yes,no,red,blue\nq,ana,.7,.3,,\nr,ana,,,.4,.6\n")
    assert result.field("outcomes", "question") == [["yes", "no"], ["red", "blue"]]


def test_an_option_that_comes_again_begins_a_new_forecast(imported):
    result = imported("question,user,option,p\nq,a,x,.1\nq,a,y,.9\nq,a,x,.4\nq,a,y,.6\n")
    assert result.field("probabilities") == [{"x": 0.1, "y": 0.9}, {"x": 0.4, "y": 0.6}]


def test_one_bad_row_spoils_its_whole_forecast(imported):
    result = imported("question,user,option,p\nq,a,x,.98\nq,a,y,oops\nq,b,x,.4\nq,b,y,.6\n")
    assert result.field("forecaster_id") == ["b"]
    assert "row 2: the probability 'oops'" in result.err
    assert "row 3: the probability 'oops'" in result.err


def test_one_percent_left_alone_is_not_taken_for_certainty(imported):
    result = imported("question,user,option,p\nq,a,x,30\nq,a,y,70\nq,b,x,1\n")
    assert result.field("forecaster_id") == ["a"]


def test_an_outcome_that_never_varies_is_what_happened(imported):
    result = imported("question,user,p,outcome\nq,a,.7,1\nq,b,.6,1\nr,a,.2,0\n")
    assert result.field("outcome", "resolve") == ["yes", "no"]
    assert result.field("probabilities")[2] == {"yes": 0.2, "no": 0.8}


def test_an_outcome_that_could_be_either_is_asked_about(imported):
    text = "question,user,p,outcome\nq,a,.7,yes\n"
    assert imported(text).failed("--column option=outcome", "--column resolution=outcome")
    assert imported(text, flags="--column option=outcome").events("resolve") == []
    assert imported(text, flags="--column resolution=outcome").field("outcome", "resolve") == [
        "yes"
    ]


def test_other_names_are_given_with_column(imported):
    text = "Frage,Wer,A,B,Alter\nq,ana,.4,.6,30\n"
    assert imported(text).failed("'Frage'", "--column question=NAME --column forecaster=NAME")
    flags = "--column question=frage --column forecaster=Wer"
    assert imported(text, flags=flags).failed("do not sum", "--column outcome=NAME")
    for more in "--column ignore=Alter", "--column outcome=A --column outcome=B":
        result = imported(text, flags=f"{flags} {more}")
        assert result.field("probabilities") == [{"A": 0.4, "B": 0.6}]


@pytest.mark.parametrize(
    "flags",
    [
        "--column time=Wann",
        "--column colour=date",
        "--timezone Mars",
        "--encoding hex",
        "--sheet x",
        "--output a.csv",
    ],
)
def test_a_wrong_flag_is_named(imported, flags):
    assert imported(LONE, flags=flags).failed(flags.split()[0], status=2)


def test_ids_stay_as_typed(imported):
    ids = ["007", "7", "1e5", "1.10", "NA", "true", "=1+1", "12345678901234567890", "Ana", "ana"]
    result = imported("question,user,p\n" + "".join(f"{i},{i},.5\n" for i in ids))
    assert result.field("question_id") == result.field("forecaster_id") == ids
    assert "'Ana' and 'ana' are two forecasters" in result.err


def test_every_unusable_row_is_listed_with_its_number_and_cause(imported):
    rows = {
        ",a,2026-03-01,.5": "question is empty",
        "q,#REF!,2026-03-01,.5": "forecaster is '#REF!'",
        "q,a,,.5": "time is empty",
        "q,a,March 3,.5": "not a whole date",
        "q,a,2026-02-30,.5": "not a whole date",
        "q,a,2999-01-01,.5": "in the future",
        "q,a,2026-03-01,": "probability is empty",
        "q,a,2026-03-01,inf": "not a number",
        "q,a,2026-03-01,-0.1": "not from 0 to 1",
        "q,a,2026-03-01,0,7": "5 cells",
        f"{'q' * 257},a,2026-03-01,.5": "257 characters",
        "Total,,,17.5": "forecaster is empty",
    }
    result = imported("A title\n\n" + LONE + "\n".join(rows), flags="--refused bad.csv")
    assert len(result.events("forecast")) == 1
    listed = list(csv.DictReader(Path("bad.csv").read_text("utf-8-sig").splitlines()))
    assert [int(row["row"]) for row in listed] == list(range(5, 5 + len(rows)))
    for row, cause in zip(listed, rows.values(), strict=True):
        assert cause in row["cause"]
        assert f"a.csv row {row['row']}: {row['cause']}" in result.err


def test_it_fails_when_no_row_is_usable(imported):
    assert imported("question,user,p\nq,a,x\n").failed("no usable forecast")
    assert imported("question,user,p\n").failed("no usable forecast")
    declared = "question,user,option,p,outcomes,result\ncup,ana,A,0.6,A|B|C,A\n"
    assert imported(declared).failed("no usable forecast")
    assert imported("question,user,p\n", "id,outcomes\nq,A|B\n").failed("no usable forecast")


def test_a_table_of_questions_gives_titles_outcomes_closes_and_resolutions(imported):
    questions = (
        "id,question,options,deadline,answer,resolved on\n"
        "q,Rain?,,2026-03-02,TRUE,2026-03-03 08:00\nr,Who?,A|B|C,,void,\ns,Snow?,,,,\n"
    )
    result = imported(LONE, questions)
    assert [(e["type"], e["question_id"]) for e in result.events()] == [
        ("question", "r"), ("question", "q"), ("forecast", "q"), ("resolve", "q"), ("resolve", "r"),
    ]  # fmt: skip
    assert result.field("title", "question") == ["Who?", "Rain?"]
    assert result.field("closes_at", "question") == [None, "2026-03-02T23:59:59.999999Z"]
    assert result.field("outcome", "resolve") == ["yes", None]
    assert result.field("ts", "resolve") == ["2026-03-03T08:00:00Z", None]
    assert "left out 1 question with no forecast, such as 's'" in result.err
    assert imported(questions, LONE).out == result.out


def test_resolutions_can_come_by_themselves(imported):
    assert imported("question,outcome,date\nq,Yes,2026-03-04 12:00\n").events() == [
        {"type": "resolve", "question_id": "q", "outcome": "yes", "ts": "2026-03-04T12:00:00Z"}
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("q,maybe", "row 2: 'maybe' is not an outcome"), ("q,yes\nq,no", "row 3: b.csv row 2 gives")],
)
def test_a_doubtful_resolution_leaves_the_question_open(imported, rows, cause):
    result = imported(LONE, f"question,result\n{rows}\n")
    assert result.events("resolve") == []
    assert cause in result.err


def test_listed_outcomes_catch_a_misspelt_one(imported):
    result = imported("question,user,pick\nq,a,red\nq,b,rde\n", "question,outcomes\nq,Red;Blue\n")
    assert result.field("probabilities") == [{"Red": 1}]
    assert "row 3: 'rde' is not an outcome" in result.err


def test_late_forecasts_are_pointed_out(imported):
    result = imported(LONE, "question,closes\nq,2026-03-01\n")
    assert "refused as too late, first a.csv row 2" in result.err


@pytest.mark.parametrize(("result", "resolves"), [("pending", 0), ("maybe", 0), ("yes", 1)])
def test_a_resolutions_date_ends_a_question_only_if_it_resolved(imported, result, resolves):
    forecasts = "question,user,date,p\nq,ana,2026-03-02,.7\n"
    log = imported(forecasts, f"question,result,resolution date\nq,{result},2026-03-01\n")
    assert len(log.events("resolve")) == log.err.count("refused as too late") == resolves


def test_a_dated_resolution_does_not_shut_out_forecasts_with_no_time(imported):
    result = imported("question,user,p,result,resolved at\nq,a,.7,yes,2020-01-01\n")
    assert result.field("ts", None) == [None] * 3


def test_tables_with_and_without_times_are_not_mixed(imported):
    assert imported(LONE, "question,user,p\nq,b,.5\n").failed("--column time=NAME")


def test_options_in_an_unknown_column_do_not_pass_for_probabilities_of_yes(imported):
    text = "question,user,Party,p\nq,a,red,.3\nq,a,blue,.7\n"
    assert imported(text).failed("--column option=NAME")
    result = imported(text, flags="--column option=party")
    assert result.field("probabilities") == [{"red": 0.3, "blue": 0.7}]
    assert len(imported(text, flags="--column ignore=party").events("forecast")) == 2


def test_an_outcome_that_only_one_forecast_names_is_pointed_out(imported):
    result = imported("question,user,pick\nq,a,red\nq,b,red\nq,c,blue\nq,d,blue\nq,e,rde\n")
    assert "only one forecast on 'q' names 'rde';" in result.err


def test_a_lone_probability_needs_outcomes_that_mean_yes_and_no(imported):
    result = imported("question,user,p\nq,a,.7\nr,a,.7\n", "id,outcomes\nq,False|True\nr,A|B\n")
    assert result.field("probabilities") == [{"True": 0.7, "False": 0.3}]
    assert "row 3: one probability means yes or no" in result.err


@pytest.mark.parametrize("cell", ["[.5, .5", "[0.5]", "[[1], [0]]", "{'\\ud800': 1}", "{}"])
def test_a_bad_list_is_refused_by_its_row(imported, cell):
    result = imported(f'question,user,probs\nq,a,"{cell}"\nr,a,.2|.8\n')
    assert result.field("probabilities") == [{"0": 0.2, "1": 0.8}]
    assert "a.csv row 2: " in result.err


def test_several_columns_name_one_question_in_every_table(imported):
    forecasts = "crop,months,user,p\nrye,1,ana,.1\nrye,12,ana,.6\nrye,1,bo,.2\n"
    flags = "--column question=crop --column question=months"
    result = imported(forecasts, "months,crop,result\n12,rye,no\n", flags=flags)
    assert result.chances() == {
        "crop=rye, months=1": {"ana": 0.1, "bo": 0.2},
        "crop=rye, months=12": {"ana": 0.6},
    }
    assert result.resolutions() == {"crop=rye, months=12": "no"}


def test_a_forecaster_may_have_several_columns_but_a_weight_may_not(imported):
    text = "question,first,last,p\nq,Ana,Lee,.1\n"
    flags = "--column {0}=first --column {0}=last"
    assert imported(text, flags=flags.format("forecaster")).chances() == {"q": {"Ana Lee": 0.1}}
    assert imported(text, flags=flags.format("weight")).failed("only one of 'first', 'last'")


def test_columns_that_differ_only_in_brackets_are_outcomes(imported):
    result = imported("question,user,Probability (up),Probability (down)\nq,a,.3,.7\n")
    assert result.field("probabilities") == [{"up": 0.3, "down": 0.7}]


def test_an_outcome_may_be_called_average(imported):
    result = imported("question,user,Below average,Average,High\nq,a,.2,.3,.5\n")
    assert result.field("outcomes", "question") == [["Below average", "Average", "High"]]


def test_yes_or_no_rows_stand_among_options_that_resolve_one_by_one(imported):
    result = imported(
        "question,user,option,p,result\nrain,a,,.8,no\ncup,a,x,.3,0\ncup,a,y,.7,1\ncup,b,,.5,\n"
    )
    assert result.chances() == {"rain": {"a": 0.8}, "cup": {"a": 0.3}}
    assert result.resolutions() == {"rain": "no", "cup": "y"}
    assert "row 5: the outcome is empty" in result.err


@pytest.mark.parametrize(
    "text",
    [
        "match,bookmaker,Home,Draw,Away\nm,a,1.6,4,4\n",
        "match,bookmaker,outcome,odds\nm,a,Home,1.6\nm,a,Draw,4\nm,a,Away,4\n",
        "match,Home,Draw,Away\nm,1.6,4,4\n",
    ],
)
def test_decimal_odds_are_asked_about_and_lose_their_margin(imported, text):
    assert imported(text).failed("--scale odds")
    (forecast,) = imported(text, flags="--scale odds").field("probabilities")
    assert forecast == pytest.approx({"Home": 5 / 9, "Draw": 2 / 9, "Away": 2 / 9})


def test_odds_that_lack_the_favourite_are_refused(imported):
    text = "match,user,Home,Draw,Away\nm,a,1.6,4,4\nm,b,,4,4\n"
    result = imported(text, flags="--scale odds")
    assert result.field("forecaster_id") == ["a"]
    assert "row 3: the odds '4, 4' are not those of one whole market" in result.err


def test_rounding_past_a_limit_is_the_limit_and_no_sign_of_percentages(imported):
    result = imported("question,user,p\nq,a,1.0000000000000002\nq,b,-3e-17\nq,c,.5\nq,d,-1e-8\n")
    assert result.chances() == {"q": {"a": 1, "b": 0, "c": 0.5}}
    result = imported("question,user,x,y\nq,a,100.00000000000001,-1e-15\n")
    assert result.field("probabilities") == [{"x": 1, "y": 0}]


def test_a_question_that_resolved_before_any_forecast_is_declared_first(imported):
    result = imported(LONE, "question,result,resolved at\nq,yes,2026-03-01 12:00\n")
    assert result.field("type", None) == ["question", "resolve", "forecast"]
